"""The cap on the queue, which the web app, `send` and the probe all keep to."""

from __future__ import annotations

import os
from typing import Any

from agent_reach.errors import InputError

QUEUE = "agent-reach"
ASIDE = "agent-reach:aside"
"""A sorted set of the lists in which the messages of a busy project wait."""
SENT_AT_HEADER = "agent_reach_sent_at"
MOST_MESSAGES = 10_000
MOST_BYTES = 2**30


def most_messages(setting: str | None = None) -> int:
    text = (setting or os.environ.get("AGENT_REACH_QUEUE_LIMIT") or str(MOST_MESSAGES)).strip()
    if not text.isdecimal() or not int(text):
        raise InputError(f"AGENT_REACH_QUEUE_LIMIT must be a number of messages above 0, not {text!r}.")
    return int(text)


def why_full(redis: Any, most: int) -> str | None:
    """None while there is room. The size is Redis's estimate, and is left out where a server gives none."""
    *answers, aside = _ask_for_sizes(redis, [QUEUE]).zrange(ASIDE, 0, -1).execute(raise_on_error=False)
    if aside and isinstance(aside, list):
        answers += _ask_for_sizes(redis, aside).execute(raise_on_error=False)
    if isinstance(answers[0], Exception):
        raise answers[0]
    waiting, size = (sum(n for n in answers[part::2] if isinstance(n, int)) for part in (0, 1))
    if waiting >= most:
        return f"{waiting:,} messages are waiting, and its limit is {most:,}"
    if size >= MOST_BYTES:
        return f"{size >> 20:,} MB are waiting, and its limit is {MOST_BYTES >> 20:,} MB"
    return None


def _ask_for_sizes(redis: Any, lists: list[str]) -> Any:
    asking = redis.pipeline(transaction=False)
    for name in lists:
        asking.llen(name).memory_usage(name)
    return asking
