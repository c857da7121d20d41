"""Embeds gists in a child process while runs are still being read.

A thread would do, but its turns at the interpreter slow the reading by a fifth.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from agent_reach.reducer.embedders import DEFAULT_MODEL, Embedder
from agent_reach.reducer.gists import essence
from agent_reach.reducer.onnx import fetch_model
from agent_reach.reducer.reducer import gists_of
from agent_reach.reducer.situations import Walk

_BATCH = 128


@contextmanager
def prefetching_embeddings(embedder: Embedder) -> Iterator[Callable[[Walk], None]]:
    """Yields a function to call with each walk. It only fills the cache, so it changes no result.

    Any fault is left for the real embedding to meet and report.
    """
    # Other models need no time, use every core already, or cost money for each attempt.
    if embedder.name != DEFAULT_MODEL or getattr(sys, "frozen", False):
        yield lambda walk: None
        return
    child = _Child(embedder)
    try:
        yield child.offer
        child.finish()
    finally:
        child.stop()


class _Child:
    """Started only once a whole batch has texts that the cache lacks, so small and repeated inputs start none."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._seen: set[str] = set()
        self._waiting: list[str] = []
        self._feeder = ThreadPoolExecutor(1)  # Writing blocks while the child is behind.
        self._process: subprocess.Popen[bytes] | None = None
        self._broken = False

    def offer(self, walk: Walk) -> None:
        fresh = gists_of([walk]) - self._seen
        self._seen |= fresh
        self._waiting += map(essence, fresh)
        if len(self._waiting) >= _BATCH:
            self._feeder.submit(self._feed, self._waiting, may_start=True)
            self._waiting = []

    def finish(self) -> None:
        self._feeder.submit(self._feed, self._waiting, may_start=False).result()
        if self._process:
            # An empty line ends it, since a process that a user's check has forked can hold the pipe open.
            self._process.communicate(b"\n")

    def stop(self) -> None:
        self._broken = True
        if self._process:
            self._process.kill()
        self._feeder.shutdown(cancel_futures=True)
        if self._process:
            with suppress(OSError), self._process as process:
                process.kill()  # The feeder may have started it just now.

    def _feed(self, texts: list[str], *, may_start: bool) -> None:
        if self._broken or not (self._process or may_start):
            return
        try:
            if texts := self._embedder.worth_caching(texts):
                self._process = self._process or _start()
                assert self._process.stdin
                self._process.stdin.write(json.dumps(texts).encode() + b"\n")
                self._process.stdin.flush()
        except Exception:
            self._broken = True


def _start() -> subprocess.Popen[bytes]:
    fetch_model()  # Here, where the user is told of a download.
    command = [sys.executable, "-P", "-m", __name__]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # Reading comes first.
    embedder = Embedder()
    while line := sys.stdin.buffer.readline().strip():
        embedder.fill_cache(json.loads(line))


if __name__ == "__main__":
    _serve()
