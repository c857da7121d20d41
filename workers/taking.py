"""Takes a message off the queue without ever holding its only copy.

kombu pops a message and notes a moment later that it holds it, so a worker killed in between loses it. Here the
message moves, inside Redis, to a list of its own, and is dropped from there once kombu has noted it.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

TAKEN = "agent-reach:taken"
"""A sorted set of the lists that hold one message each, by when it was taken."""


class Taken(NamedTuple):
    source: str
    holder: str
    message: bytes


def take(redis: Any, sources: Sequence[str]) -> Taken | None:
    """The oldest message of the first of these lists that has one."""
    lengths = redis.pipeline(transaction=False)
    for source in sources:
        lengths.llen(source)
    for source, length in zip(sources, lengths.execute(), strict=True):
        if length:
            holder = f"{TAKEN}:{uuid.uuid4().hex}:{source}"
            together = redis.pipeline().zadd(TAKEN, {holder: time.time()})
            _, message = together.lmove(source, holder, "RIGHT", "LEFT").execute()
            if message is not None:
                return Taken(source, holder, message)
            release(redis, holder)  # Another worker was first.
    return None


def release(redis: Any, holder: str) -> None:
    redis.pipeline().delete(holder).zrem(TAKEN, holder).execute()


def put_back(redis: Any, taken_before: float) -> None:
    """Return to the head of their queues the messages that were taken, and never released."""
    for holder in redis.zrangebyscore(TAKEN, 0, taken_before):
        source = holder.decode().removeprefix(f"{TAKEN}:").partition(":")[2]
        redis.pipeline().lmove(holder, source, "LEFT", "RIGHT").zrem(TAKEN, holder).execute()
