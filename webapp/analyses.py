"""Caches analyses by project and filter, and decides when the last one will do."""

from __future__ import annotations

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from agent_reach.analysis.project import SLOW_DECISIONS, ProjectAnalysis
from agent_reach.errors import ReachError
from agent_reach.graph import Filter, Project
from agent_reach.report.facts import Facts
from agent_reach.webapp.cached_analysis import CachedAnalysis

_MOST_ANALYSES = 24
_MOST_RUNS = 250_000
_AT_ONCE = 2


@dataclass
class _Slot:
    making: threading.Lock = field(default_factory=threading.Lock)
    shown: CachedAnalysis | None = None
    renewing: bool = False


class Analyses:
    """Safe to share between threads. Requests for the same analysis wait for one computation."""

    def __init__(self, analyse: Callable[[str, Filter], ProjectAnalysis]) -> None:
        self._analyse = analyse
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(_AT_ONCE)
        self._slots: OrderedDict[tuple[str, Filter], _Slot] = OrderedDict()
        self._required: dict[str, Project] = {}

    def get(self, project: Project, where: Filter, *, fresh: bool, hurried: bool = False) -> CachedAnalysis:
        """Unless it must be `fresh`, a large analysis is returned stale while the next is made.

        A `hurried` page reads the user's own changes from the store, so it does not wait for `require`.
        """
        with self._lock:
            slot = self._slots.setdefault((project.name, where), _Slot())
            self._slots.move_to_end((project.name, where))
        last = slot.shown
        if last and _covers(last, project):
            return last
        required = self._required.get(project.name)
        if (
            last
            and not fresh
            and last.analysis.decisions >= SLOW_DECISIONS
            and last.analysis.project.generation == project.generation
            and (
                hurried
                or not required
                or required.generation != project.generation
                or _covers(last, required)
            )
        ):
            self._renew_in_background(slot, project, where)
            return replace(last, stale=True)
        return self._renew(slot, project, where)

    def last(self, project: str, where: Filter) -> CachedAnalysis | None:
        """However old it is. Nothing is computed."""
        slot = self._slots.get((project, where))
        return slot.shown if slot else None

    def require(self, project: Project) -> None:
        """After a change made on a page: from now on, no analysis from before it will do."""
        self._required[project.name] = project

    def _renew(self, slot: _Slot, project: Project, where: Filter) -> CachedAnalysis:
        with slot.making:
            if slot.shown and _covers(slot.shown, project):
                return slot.shown
            try:
                with self._turns:
                    start = time.time()
                    analysis = self._analyse(project.name, where)
                    slot.shown = CachedAnalysis(analysis, Facts(analysis), start)
                return slot.shown
            finally:
                self._trim()

    def _renew_in_background(self, slot: _Slot, project: Project, where: Filter) -> None:
        def renew() -> None:
            try:
                self._renew(slot, project, where)
            except ReachError as error:
                logging.getLogger("agent_reach").warning("Could not analyse %r: %s", project.name, error)
            finally:
                slot.renewing = False

        with self._lock:
            already, slot.renewing = slot.renewing, True
        if not already:
            threading.Thread(target=renew, daemon=True).start()

    def _trim(self) -> None:
        def runs() -> int:
            return sum(
                len(slot.shown.analysis.view.trajectories) for slot in self._slots.values() if slot.shown
            )

        with self._lock:
            while len(self._slots) > _MOST_ANALYSES or (len(self._slots) > 2 and runs() > _MOST_RUNS):
                self._slots.popitem(last=False)


def _covers(shown: CachedAnalysis, project: Project) -> bool:
    made_from = shown.analysis.project
    return made_from.generation == project.generation and made_from.revision >= project.revision
