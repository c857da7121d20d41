"""Diffs, the agent matrix and coverage on real runs. docs/measurements.md holds the figures."""

from __future__ import annotations

import json
import random
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from measuring import ROOT, Targets, corpus

import agent_reach as reach
from agent_reach.analysis.diff.compare import compare
from agent_reach.analysis.diff.sides import Side, version_side
from agent_reach.store.opening import open_store

sys.path.insert(0, str(ROOT / "tests"))

from chats import write_runs
from planting import FAULTS, airline_runs, plant, rank_of

HALVINGS = 100
SEEDS = 2


def halves(items: list, seed: int) -> tuple[list, list]:
    shuffled = random.Random(seed).sample(items, len(items))
    return shuffled[: len(items) // 2], shuffled[len(items) // 2 :]


def side_of(path: Path, version: str, folder: Path) -> Side:
    db = folder / f"{path.stem}.db"
    reach.analyze(path, db=db)
    with closing(open_store(str(db))) as store:
        return version_side(store, "default", version)


def false_alarms(targets: Targets, name: str, side: Side) -> None:
    """Both halves are on the whole set's states, as they are when `diff` reads two files."""
    regressions = flagged = 0
    for seed in range(HALVINGS):
        diff = compare(*(replace(side, trajectories=half) for half in halves(list(side.trajectories), seed)))
        regressions += diff.conclusion == "regression"
        flagged += diff.conclusion == "regression" or any(change.significant for change in diff.changes)
    figure = f"{regressions} regressions; {flagged} with a regression or any significant change (at most 10)"
    targets.check(f"{HALVINGS} halvings of {name}", figure, flagged <= 10)


def models(targets: Targets, folder: Path) -> None:
    better, worse = (corpus("intercode-sql") / f"{name}.jsonl.gz" for name in ("gpt-4", "gpt-3.5"))
    diff = reach.diff(better, worse)
    significant = sum(change["significant"] for change in diff["changes"])
    figure = f"{diff['conclusion']}, {significant} significant changes, first: {diff['changes'][0]['title']}"
    targets.check("gpt-4 to gpt-3.5", figure, diff["regression"] and significant > 0)
    back = reach.diff(worse, better)
    targets.check("gpt-3.5 to gpt-4", back["conclusion"], not back["regression"])
    false_alarms(targets, "gpt-4", side_of(better, "gpt-4", folder))


def planted(targets: Targets, runs: list[dict], folder: Path) -> None:
    """Against the same runs, and then against other trials of the same tasks, which halves the evidence."""
    trials: dict[int, list[dict]] = {}
    for run in runs:
        trials.setdefault(run["task_id"], []).append(run)
    for fault in FAULTS:
        ranks: tuple[list, list] = ([], [])
        for seed in range(SEEDS):
            split = [halves(each, seed + task) for task, each in trials.items()]
            apart = tuple([run for pair in split for run in pair[side]] for side in (0, 1))
            for found, (before, after) in zip(ranks, ((runs, runs), apart), strict=True):
                faulty, ids = plant(after, fault, seed)
                diff = reach.diff(write_runs(folder / "before", before), write_runs(folder / "after", faulty))
                found.append(rank_of(ids, [change["run_ids"] for change in diff["changes"]]))
        figure = f"ranks {ranks[0]} in 200 runs a side; {ranks[1]} in 100 other trials a side"
        targets.check(f"planted, {fault}", figure, set(ranks[0]) == {1})


def separate_exports(targets: Targets, runs: list[dict], folder: Path) -> None:
    flagged = 0
    for seed in range(SEEDS):
        for name, half in zip(("one", "other"), halves(runs, seed), strict=True):
            graph = reach.analyze(write_runs(folder / "half", half)).graph_json()
            (folder / name).write_text(json.dumps(graph), encoding="utf-8")
        flagged += any(
            change["significant"] for change in reach.diff(folder / "one", folder / "other")["changes"]
        )
    figure = f"{flagged} of {SEEDS} with a significant change"
    targets.check("halves of tau-airline exported from two databases", figure, not flagged)


def unseen(targets: Targets, runs: list[dict], folder: Path) -> None:
    whole = reach.analyze(write_runs(folder / "whole", runs))["coverage"]["visited"]
    estimates = [
        reach.analyze(write_runs(folder / "half", halves(runs, seed)[0]))["coverage"][
            "states_in_twice_the_runs"
        ]
        for seed in range(10)
    ]
    error = fmean(abs(estimate / whole - 1) for estimate in estimates)
    figure = (
        f"mean estimate {fmean(estimates):.0f} of {whole}, mean error {error:.1%} over 10 seeds (at most 20%)"
    )
    targets.check("states of tau-airline from a half", figure, error <= 0.2)


def matrix(targets: Targets) -> None:
    rows = reach.analyze(corpus("magentic-one"))["agent_matrix"]
    row = next(row for row in rows if (row["from"], row["to"]) == ("Orchestrator", "WebSurfer"))
    figure = f"{row['sent']} sent, {row['unanswered']} unanswered (602 and 34)"
    targets.check("Orchestrator to WebSurfer", figure, (row["sent"], row["unanswered"]) == (602, 34))


if __name__ == "__main__":
    targets = Targets()
    airline = airline_runs(corpus("tau-airline") / "gpt-4o-airline.json")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models(targets, folder)
        false_alarms(targets, "tau-airline", side_of(write_runs(folder / "airline", airline), "", folder))
        planted(targets, airline, folder)
        separate_exports(targets, airline, folder)
        unseen(targets, airline, folder)
        matrix(targets)
    targets.finish()
