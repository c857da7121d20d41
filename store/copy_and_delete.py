"""Copies a project between stores, and removes runs and projects. All of it goes in batches."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import methodcaller
from typing import TypeVar

from agent_reach.errors import StoreError
from agent_reach.graph import Project, State, Wording
from agent_reach.store.bundles import LOOSE, LOOSE_SECONDS, Bundle
from agent_reach.store.protocol import Store, StoredRun, Transaction

T = TypeVar("T")
_BATCH = 500


def copy_project(
    source: Store,
    project: Project,
    target: Store,
    name: str,
    progress: Callable[[int], object] = lambda count: None,
) -> int:
    """Make a new project `name` in `target`, and return its number of runs. It exists only once it is complete.

    Runs that reach the source after the copy has begun are left out.
    """

    def create(transaction: Transaction) -> None:
        if transaction.project():
            raise StoreError(
                f"The target already has a project {name!r}. Delete it first, or give another name with --as."
            )
        transaction.reset(project.settings)

    delete_unfinished_copy(target, name)
    with target.filling(name):
        target.write(name, create)
        try:
            return _fill(source, project, target, name, progress)
        except BaseException:
            with suppress(StoreError):
                delete_project(target, name)
            raise


def delete_unfinished_copy(store: Store, project: str) -> bool:
    """Remove what a copy that was killed has left behind, and say whether there was any."""
    if found := store.is_unfinished(project):
        with store.filling(project):
            delete_project(store, project)
    return found


def delete_runs(store: Store, project: str, keys: Sequence[str]) -> int:
    """Returns how many there were. Loose spans that are past their time go too, as no exporter may come again."""
    _expire(store, project, time.time() - LOOSE_SECONDS)
    for key in {mark.subject for mark in store.marks(project) if mark.is_on_run}.intersection(keys):
        store.remove_mark(project, key)
    return sum(store.write(project, methodcaller("delete_runs", batch)) for batch in _batches(keys, _BATCH))


def delete_project(store: Store, project: str) -> int:
    """Returns its number of runs. Interrupted, it leaves a smaller project that is still consistent."""
    runs = delete_runs(store, project, store.keys(project))
    _expire(store, project, math.inf)
    store.write(project, methodcaller("drop"))
    return runs


def _expire(store: Store, project: str, before: float) -> None:
    while store.write(project, lambda transaction: transaction.bundles.expire(before, _BATCH)):
        pass


def _fill(
    source: Store, project: Project, target: Store, name: str, progress: Callable[[int], object]
) -> int:
    keys, kept = source.keys(project.name), source.bundles(project.name)
    states: list[State] = []
    wordings: list[Wording] = []
    seen = None
    copied = 0
    for labels in _batches(source.labels(project.name), 10 * _BATCH):
        target.write(name, methodcaller("put_labels", labels))
    for expectations in _batches(source.expectations(project.name), _BATCH):
        target.write(name, methodcaller("put_expectations", expectations))
    for batch in list(_batches(keys, _BATCH)) or [[]]:
        with source.snapshot():
            runs = source.runs(project.name, batch)
            bundles = kept.find("run", [run.trajectory.key for run in runs])
        known = len(states), len(wordings)
        # States are read after runs, since a run replaced meanwhile may have opened one.
        if (now := source.project(project.name)) != seen:
            states, wordings, seen = source.states(project.name), source.wordings(project.name), now
        if now is None or now.generation != project.generation:
            raise StoreError("The project was rebuilt or deleted during the copy. Copy it again.")
        target.write(name, partial(_put, known, states, wordings, runs))
        target.write(name, partial(_put_bundles, bundles))
        copied += len(runs)
        progress(len(runs))
    for mark in source.marks(project.name):
        target.put_mark(name, mark)
    for ids in _batches([bundle.id for bundle in kept.find("run", [LOOSE], bodies=False)], _BATCH):
        target.write(
            name, partial(_put_bundles, [each for each in kept.find("id", ids) if each.run == LOOSE])
        )
    return copied


def _put(
    known: tuple[int, int],
    states: list[State],
    wordings: list[Wording],
    runs: list[StoredRun],
    transaction: Transaction,
) -> None:
    opened = transaction.states(known[0]), transaction.wordings(known[1])
    missing = states[known[0] :], wordings[known[1] :]
    if opened == ([], []):
        transaction.add(*missing)
    elif opened != missing:  # They are equal when a commit's answer was lost and it is tried again.
        raise StoreError("Something else is writing to the new project. Pause ingest and copy it again.")
    transaction.put_runs(runs)


def _put_bundles(bundles: list[Bundle], transaction: Transaction) -> None:
    transaction.bundles.put(bundles)


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
