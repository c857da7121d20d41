"""Limits how long a worker waits for a project's lock."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import faiss

from agent_reach.errors import StoreError
from agent_reach.store.outage import UnavailableError
from agent_reach.store.protocol import Store, Transaction

T = TypeVar("T")

LOCK_SECONDS = 5
"""How long a worker waits for a project's lock before it turns to other projects."""
_MOST_WAITING = 64


class ProjectBusyError(StoreError):
    """Nothing was written. `until_free` returns once the project's lock can be had."""

    def __init__(self, until_free: Callable[[], None]) -> None:
        super().__init__("Another process holds the project's lock.")
        self.until_free = until_free


class ImpatientStore:
    """A store whose `write` soon gives up on the lock.

    A client cannot tell Neo4j how long to wait for one. So the write waits on a thread, and is left there to roll back.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        # FAISS keeps its number of threads apart for each thread that calls it.
        self._threads = ThreadPoolExecutor(_MOST_WAITING, "write", faiss.omp_set_num_threads, (1,))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def write(self, project: str, change: Callable[[Transaction], T]) -> T:
        locked: Future[None] = Future()  # It is either started or cancelled, whichever comes first.
        busy = ProjectBusyError(lambda: self._until_free(project))

        def unless_given_up(transaction: Transaction) -> T:
            if not locked.running() and not locked.set_running_or_notify_cancel():
                raise busy
            return change(transaction)

        writing = self._threads.submit(self._store.write, project, unless_given_up)
        if not wait([writing], LOCK_SECONDS).done and locked.cancel():
            raise busy
        return writing.result()

    def _until_free(self, project: str) -> None:
        while True:
            try:
                return self._store.write(project, lambda transaction: None)
            except UnavailableError:
                time.sleep(1)
