"""Figures about the runs as a whole: pass^k, and what loops and failures cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean

from agent_reach.analysis.view import GraphView
from agent_reach.graph import Spend, Trajectory

_LARGEST_K = 20


def pass_k(trajectories: Sequence[Trajectory]) -> dict[int, float]:
    """The chance that k trials of a task all succeed, over the tasks with k or more. Empty without repeats."""
    trials: defaultdict[tuple[str | None, str], list[bool]] = defaultdict(list)
    for trajectory in trajectories:
        if trajectory.task_id is not None and trajectory.verdict != "unknown":
            trials[trajectory.version, trajectory.task_id].append(trajectory.verdict == "success")
    most = min(_LARGEST_K, max(map(len, trials.values()), default=0))
    return {
        k: fmean(comb(sum(done), k) / comb(len(done), k) for done in trials.values() if len(done) >= k)
        for k in range(1, most + 1)
        if most > 1
    }


def spending(view: GraphView) -> dict[str, Spend]:
    """In all runs, in failed runs, and on the repeats of stuck loops."""
    failed = (
        trajectory
        for trajectory, failed in zip(view.trajectories, view.outcomes.failed, strict=True)
        if failed
    )
    return {
        "all": total_spend(trajectory.spend for trajectory in view.trajectories),
        "failures": total_spend(trajectory.spend for trajectory in failed),
        "loops": total_spend(trajectory.loop_spend for trajectory in view.trajectories),
    }


def total_spend(spends: Iterable[Spend]) -> Spend:
    columns = ([part for part in column if part is not None] for column in zip(Spend(), *spends, strict=True))
    return Spend._make(sum(column) if column else None for column in columns)
