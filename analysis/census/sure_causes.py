"""Keeps the sure causes of a large project current, though a run's depends on other runs.

Each row of the table of causes records what it was worked out from: the run, its task's good trials and the
habits of its tools. A row stands while those are unchanged, and only the others are worked out again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_reach.analysis.by_run import Runs
from agent_reach.analysis.causes.explaining import cause_of
from agent_reach.analysis.causes.good_trials import GoodTrials, Habits, Part
from agent_reach.analysis.causes.write_guesses import WriteGuesses
from agent_reach.analysis.census.block import Block, Columns, Trait, gathered, hashed, spans
from agent_reach.analysis.census.cause_columns import CAUSE_COLUMNS, cause_columns
from agent_reach.analysis.census.table import Table
from agent_reach.analysis.outcomes import BAD_ENDINGS
from agent_reach.graph import Cause, Trajectory
from agent_reach.model import VERDICTS

MOST_TRIALS = 30
"""A task's earliest good trials are the ones that its runs are compared with."""
_NAMED_KINDS = ("varies", "agrees", "habits")


class TaskTrials:
    """The good trials of each task in a table, and which of its runs may have a sure cause."""

    def __init__(self, runs: Table) -> None:
        distinct, self._tasks = np.unique(runs["task"], return_inverse=True)
        succeeded = runs["verdict"] == VERDICTS.index("success")
        good = np.flatnonzero(succeeded)
        self._good = good[np.lexsort((runs["started"][good], self._tasks[good]))]
        sizes = np.bincount(self._tasks[good], minlength=len(distinct))
        self._starts, self._sizes = np.cumsum(sizes) - sizes, np.minimum(sizes, MOST_TRIALS)
        chosen = self._good[spans(self._starts, self._sizes)]
        stamps = np.zeros(len(distinct), np.uint64)
        # Sums and products wrap round, which leaves a hash of the trials and of when each was counted.
        np.add.at(
            stamps,
            self._tasks[chosen],
            runs["lot"][chosen] * (2 * runs["revision"][chosen] + 1).astype(np.uint64),
        )
        self.stamps = stamps[self._tasks]
        compares = np.bincount(self._tasks[chosen], runs["comparable"][chosen], len(distinct)) > 0
        self.is_first = np.zeros(len(runs), bool)
        """A task's first good trial holds what all of them vary in and agree on."""
        self.is_first[self._good[self._starts[compares]]] = True
        self.wanted = self.is_first | (~succeeded & (runs["comparable"] | compares[self._tasks]))

    def of(self, runs: Runs) -> Runs:
        """The good trials of these runs' tasks, in key order."""
        tasks = np.unique(self._tasks[runs])
        return np.sort(self._good[spans(self._starts[tasks], self._sizes[tasks])])

    def by_task(self, runs: Runs) -> Runs:
        return runs[np.argsort(self._tasks[runs], kind="stable")]


class Explained(NamedTuple):
    """`causes` is by key, with guesses too."""

    block: Block
    causes: dict[str, Cause | None]


def standing(causes: Table, runs: Table, trials: TaskTrials) -> NDArray[np.bool_]:
    """Which rows were worked out from the run and the good trials as they now are."""
    places = runs.find(causes["key"])
    stands = places >= 0
    own = places[stands]
    stands[stands] = (
        trials.wanted[own]
        & (causes["revision"][stands] == runs["revision"][own])
        & (causes["trials"][stands] == trials.stamps[own])
    )
    return stands


def habits_of(causes: Table) -> Habits:
    def tasks(kind: str) -> dict[Part, int]:
        return {
            (tool, next(iter(name), None)): len(held) for (_, tool, *name), held in causes.held(kind).items()
        }

    return Habits.of(tasks("varies"), tasks("agrees"))


def by_other_habits(causes: Table, habits: Habits, writing: frozenset[str]) -> Runs:
    """The rows that were worked out while one of their tools had other habits."""
    outdated = (trait for trait in causes.named("habits") if trait != _habits(trait[1], habits, writing))
    return causes.having(*outdated).runs


def explain(
    runs: Table,
    chosen: Runs,
    read: Sequence[Trajectory | None],
    trials: TaskTrials,
    good_runs: Sequence[Trajectory],
    habits: Habits,
    writing: frozenset[str],
) -> Explained:
    """`read` holds the `chosen` runs, and `good_runs` their tasks' good trials. One that has gone gets no cause."""
    good, guesses = GoodTrials(good_runs, habits), WriteGuesses(())
    of_tool = {tool: _habits(tool, habits, writing) for tool in _tools([*filter(None, read), *good_runs])}
    of_task: dict[str | None, set[str]] = {}
    for trial in good_runs:
        of_task.setdefault(trial.task_id, set()).update(_tools([trial]) if trial.task_id else ())

    def traits(run: Trajectory, is_first: bool) -> dict[Trait, int]:
        held = [of_tool[tool] for tool in _tools([run]) | of_task.get(run.task_id, set())]
        for kind, parts in zip(("varies", "agrees"), good.parts(run) if is_first else (), strict=False):
            held += [(kind, tool) if name is None else (kind, tool, name) for tool, name in parts]
        return dict.fromkeys(held, 0)

    present = np.array([run is not None for run in read], bool)
    found = list(filter(None, read))
    # Whether a run without a verdict has failed depends on the runs that it is seen among, so both are kept.
    if_failed = [cause_of(run, run.verdict != "success", good, guesses) for run in found]
    if_not = [cause_of(run, False, good, guesses) for run in found]
    rows = {name: np.zeros(len(chosen), kind) for name, kind in {**CAUSE_COLUMNS, "unverified": bool}.items()}
    for name, column in cause_columns(found, if_failed).items():
        rows[name][present] = column
    rows["unverified"][present] = [bool(cause and cause.sure) for cause in if_not]
    rows |= {
        "key": runs["key"][chosen],
        "revision": runs["revision"][chosen],
        "trials": trials.stamps[chosen],
    }
    held = (
        traits(run, first) if run else {} for run, first in zip(read, trials.is_first[chosen], strict=True)
    )
    shown = zip(found, if_failed, if_not, strict=True)
    return Explained(
        Block(rows, {}, **gathered(held, _NAMED_KINDS)),
        {run.key: failed if _looks_failed(run) else other for run, failed, other in shown},
    )


def guess_alone(runs: Iterable[Trajectory]) -> dict[str, Cause | None]:
    """By key, for runs that have nothing to be compared with."""
    good, guesses = GoodTrials(()), WriteGuesses(())
    return {run.key: cause_of(run, _looks_failed(run), good, guesses) for run in runs}


def columns_for(runs: Table, causes: Table, failed: NDArray[np.bool_]) -> Columns:
    """The sure cause of each run of any part of the project, given which of them count as failed."""
    places = runs.find(causes["key"])
    rows = np.flatnonzero((places >= 0) & (causes["group"] != 0))
    rows = rows[failed[places[rows]] | causes["unverified"][rows]]
    columns = {name: np.zeros(len(runs), kind) for name, kind in CAUSE_COLUMNS.items()}
    for name, column in columns.items():
        column[places[rows]] = causes.once(name)[rows]
    return columns


def _looks_failed(run: Trajectory) -> bool:
    return run.verdict == "failure" or (
        run.verdict == "unknown" and (run.looping or run.ending in BAD_ENDINGS)
    )


def _tools(runs: Iterable[Trajectory]) -> set[str]:
    return {
        call.tool
        for run in runs
        for calls in (run.checked.writes, run.checked.expected or ())
        for call in calls
    }


def _habits(tool: str, habits: Habits, writing: frozenset[str]) -> Trait:
    own = [sorted(ascii(name) for owner, name in parts if owner == tool) for parts in habits]
    return "habits", tool, str(hashed(own, tool in writing))
