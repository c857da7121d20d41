"""Arranges an analysis's runs once, so that a page can order, search and count them without a pass over all."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from agent_reach.analysis.outcomes import Runs, as_runs, numbered
from agent_reach.analysis.view import GraphView
from agent_reach.graph import Path, Trajectory

_MOST_CHOICES = 40


class Paged(NamedTuple):
    """One page of runs. `number` counts from 1."""

    runs: list[int]
    total: int
    number: int
    pages: int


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
        """Of these runs or of all, newest first. A page past the end is the last one."""
        ordered = self.newest_first if runs is None else self.newest_first[np.sort(self._rank[runs])]
        pages = max(1, -(-len(ordered) // size))
        number = min(number, pages)
        return Paged(ordered[(number - 1) * size : number * size].tolist(), len(ordered), number, pages)

    def offered(self, runs: Runs) -> Counter[str]:
        """In how many of these runs each tool was on offer."""
        tools: Counter[str] = Counter()
        for offer, count in zip(self._offers, np.bincount(self._offer_of[runs]).tolist(), strict=False):
            tools.update(dict.fromkeys(offer if count else (), count))
        return tools

    def search(self, words: Iterable[str]) -> Runs:
        """The runs that have every word in their ids, their metadata, their actions or their gists."""
        own, paths, path_of = self._texts
        found = np.ones(len(own), bool)
        for word in words:
            in_path = np.array([word in text for text in paths], bool)
            found &= in_path[path_of] | np.array([word in text for text in own], bool)
        return as_runs(np.flatnonzero(found))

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

    @cached_property
    def _texts(self) -> tuple[list[str], list[str], Runs]:
        """Runs that went alike share one path object, whose text is made once."""
        paths = {id(trajectory.path): trajectory.path for trajectory in self._trajectories}
        path_of = numbered(id(trajectory.path) for trajectory in self._trajectories)
        return list(map(_own_text, self._trajectories)), list(map(_path_text, paths.values())), path_of


def _commonest(values: Iterable[str]) -> list[str]:
    return sorted(value for value, _ in Counter(values).most_common(_MOST_CHOICES))


def _own_text(trajectory: Trajectory) -> str:
    parts = (
        trajectory.run_id,
        trajectory.task_id,
        trajectory.version,
        trajectory.model,
        trajectory.ending,
        *trajectory.metadata.values(),
    )
    return "\n".join(filter(None, parts)).casefold()


def _path_text(path: Path) -> str:
    parts = {stop.gist for stop in path.stops} | {step.action for step in path.steps}
    return "\n".join(parts | {call.error or "" for step in path.steps for call in step.calls}).casefold()
