"""Lists of messages that are off the queue and not yet stored: those gathered, and those set aside.

A sorted set names each list, by when its worker last showed that it is alive. Any worker returns a silent one's lists to
the queue. Returning a list too soon is safe, since storing a run again changes nothing.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import Any

from redis import RedisError

from agent_reach.queue_limit import ASIDE, QUEUE

GATHERED = "agent-reach:gathered"
SINGLY = "agent-reach:singly"
"""How many of the next messages are to be taken one by one, because something went wrong while they were gathered."""


@cache
def script(name: str) -> str:
    return (files("agent_reach.workers") / "lua" / f"{name}.lua").read_text(encoding="utf-8")


def return_lists(redis: Any, index: str, holders: Iterable[str | bytes]) -> None:
    """One of the messages that were gathered may be what ended their worker, so they are not gathered again."""
    for holder in holders:
        keys = [QUEUE, index, holder, *([SINGLY] if index == GATHERED else [])]
        redis.eval(script("put_back"), len(keys), *keys)


def return_abandoned(redis: Any, index: str, silent_since: float) -> None:
    return_lists(redis, index, redis.zrangebyscore(index, 0, silent_since))


def ask_for_names(pipeline: Any) -> Any:
    """Adds one request to a Redis pipeline, whose answer is the name of every list."""
    return pipeline.zunion([GATHERED, ASIDE])


@contextmanager
def holding(redis: Any, index: str, holder: str) -> Iterator[None]:
    """Shows every second that the list's worker is alive."""
    is_over = threading.Event()

    def renew() -> None:
        while not is_over.wait(1):
            with suppress(RedisError):
                redis.zadd(index, {holder: time.time()}, xx=True)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()
