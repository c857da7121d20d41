"""Decides which runs count as failed: by verdict where most have one, and otherwise by signs of trouble."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from agent_reach.analysis.rates import Rate, rate
from agent_reach.graph import Trajectory

Basis = Literal["verdicts", "mixed", "trouble"]
Runs = NDArray[np.intp]
"""Indexes into the trajectories."""


@dataclass(frozen=True)
class Outcomes:
    """One entry for each trajectory. Rates are taken over the `counted` runs, and only those can be `failed`."""

    basis: Basis
    counted: NDArray[np.bool_]
    failed: NDArray[np.bool_]
    troubled: NDArray[np.bool_]
    bad_endings: frozenset[str]
    tasks: NDArray[np.intp]

    @property
    def word(self) -> str:
        """What a failed run is called on this basis."""
        return {"verdicts": "failed", "mixed": "failed or troubled", "trouble": "troubled"}[self.basis]

    def failure_rate(self, runs: Runs | None = None) -> Rate:
        chosen = np.flatnonzero(self.counted) if runs is None else runs[self.counted[runs]]
        return rate(self.failed[chosen], self.tasks[chosen])

    def success_rate(self, runs: Runs) -> Rate:
        """Off the verdict basis, this is the share without trouble, which is not the same as success."""
        failures = self.failure_rate(runs)
        low, high = round(1 - failures.high, 4), round(1 - failures.low, 4)
        return Rate(failures.total - failures.hits, failures.total, low, high)


def judge(trajectories: Sequence[Trajectory]) -> Outcomes:
    bad_endings = {"gave_up", "timeout", "max_turns", "error"}
    # Falling silent is trouble only for an agent that usually finishes.
    if 2 * sum(trajectory.ending != "unfinished" for trajectory in trajectories) > len(trajectories):
        bad_endings.add("unfinished")
    troubled = np.array(
        [trajectory.ending in bad_endings or trajectory.looping for trajectory in trajectories], bool
    )
    failures = np.array([trajectory.verdict == "failure" for trajectory in trajectories], bool)
    known = np.array([trajectory.verdict != "unknown" for trajectory in trajectories], bool)
    tasks = numbered(trajectory.task_id or (trajectory.key,) for trajectory in trajectories)

    # Where only failures are ever reported, the runs without a verdict are the ones to compare them with.
    if known.any() and 2 * known.sum() >= len(trajectories) and (known.all() or (known & ~failures).any()):
        return Outcomes("verdicts", known, failures, troubled, frozenset(bad_endings), tasks)
    basis: Basis = "mixed" if known.any() else "trouble"
    failed = failures | (troubled & ~known)
    return Outcomes(basis, np.ones(len(trajectories), bool), failed, troubled, frozenset(bad_endings), tasks)


def numbered(names: Iterable[Hashable]) -> NDArray[np.intp]:
    """Equal names get equal numbers, counting from 0."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)


def as_runs(indexes: Iterable[int]) -> Runs:
    return np.fromiter(indexes, np.intp)
