"""Arranges an analysis's runs once, so that a page can order and count them without a pass over all."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agent_reach.analysis.outcomes import Runs, numbered
from agent_reach.analysis.view import GraphView

_MOST_CHOICES = 40


class Paged(NamedTuple):
    """One page of runs. `number` counts from 1."""

    runs: list[int]
    total: int
    number: int
    pages: int


def paged(ordered: Runs, number: int, size: int) -> Paged:
    """A page past the end is the last one."""
    pages = max(1, -(-len(ordered) // size))
    number = min(number, pages)
    return Paged(ordered[(number - 1) * size : number * size].tolist(), len(ordered), number, pages)


class RunIndex:
    def __init__(self, view: GraphView) -> None:
        self._trajectories = trajectories = view.trajectories
        self.started = np.array([trajectory.started_at for trajectory in trajectories], float)
        self.succeeded = np.array([trajectory.verdict == "success" for trajectory in trajectories], bool)
        self.newest_first = np.argsort(-self.started, kind="stable")
        self._rank = np.argsort(self.newest_first)
        self._offers = list(dict.fromkeys(trajectory.tools for trajectory in trajectories))
        self._offer_of = numbered(trajectory.tools for trajectory in trajectories)

    def page(self, runs: Runs | None, number: int, size: int) -> Paged:
        """Of these runs or of all, newest first."""
        ordered = self.newest_first if runs is None else self.newest_first[np.sort(self._rank[runs])]
        return paged(ordered, number, size)

    def offered(self, runs: Runs) -> Counter[str]:
        """In how many of these runs each tool was on offer."""
        tools: Counter[str] = Counter()
        for offer, count in zip(self._offers, np.bincount(self._offer_of[runs]).tolist(), strict=False):
            tools.update(dict.fromkeys(offer if count else (), count))
        return tools

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """The commonest values to filter on."""
        values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for trajectory in self._trajectories:
            for key, value in trajectory.metadata.items():
                values[key][value] += 1
        paths = {id(trajectory.path): trajectory for trajectory in self._trajectories}.values()
        # Keys with few values are the ones that group runs.
        keys = sorted(values, key=lambda key: (len(values[key]) == 1, len(values[key]), key))[:_MOST_CHOICES]
        return {
            "version": _commonest(trajectory.version or "" for trajectory in self._trajectories),
            "agent": _commonest(agent for trajectory in paths for agent in trajectory.agents),
            "meta": [
                f"{key}={value}" for key in keys for value, _ in values[key].most_common(8) if len(value) < 80
            ],
        }


def _commonest(values: Iterable[str]) -> list[str]:
    return sorted(value for value, _ in Counter(values).most_common(_MOST_CHOICES))
