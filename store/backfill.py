"""Gives flags and effects to the runs that an earlier release stored. Interrupted, it goes on where it stopped."""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial

from agent_reach.checks.checker import Checker
from agent_reach.store.bodies import unpack
from agent_reach.store.protocol import Store, StoredRun, Transaction

_BATCH = 500


def check_stored_runs(store: Store) -> None:
    if store.unchecked(1):
        logging.getLogger("agent_reach").info("Adding flags and effects to the stored runs, once.")
    while batch := store.unchecked(_BATCH):
        keys = defaultdict(list)
        for name, key in batch:
            keys[name].append(key)
        for name in keys:
            project = store.project(name)
            checker = Checker(json.loads(project.settings.rules) if project else None)
            runs = [
                run._replace(trajectory=replace(run.trajectory, checked=checker.check(unpack(run.body))))
                for run in store.runs(name, keys[name])
            ]
            store.write(name, partial(_put, runs, project and project.generation))


def _put(runs: list[StoredRun], generation: object, transaction: Transaction) -> None:
    """Runs that another process has replaced or rebuilt meanwhile have been checked by it."""
    project = transaction.project()
    if (project and project.generation) == generation:
        digests = transaction.digests([run.trajectory.key for run in runs])
        transaction.put_runs([run for run in runs if digests.get(run.trajectory.key) == run.digest])
