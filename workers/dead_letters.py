"""Keeps the messages that workers gave up on, in Redis, until someone replays or discards them."""

from __future__ import annotations

import json
import logging
import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from agent_reach.migrations.steps import refuse_newer
from agent_reach.workers.queue import Queue

_KEY = "agent-reach:dead-letters"
_FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class DeadLetter:
    """`args` are the task's, redacted. What was no call of a task has no `task`, and its text as the only one."""

    id: str
    cause: str
    task: str | None
    args: list[Any]
    time: float = field(default_factory=time.time)

    @property
    def project(self) -> str | None:
        return self.args[0] if self.task and self.args and isinstance(self.args[0], str) else None


def letter_id(task_id: object = None) -> str:
    """A message that is delivered twice leaves one letter."""
    return (uuid.uuid5(uuid.NAMESPACE_OID, ascii(task_id)) if task_id else uuid.uuid4()).hex[:12]


class DeadLetters:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def add(self, letter: DeadLetter) -> None:
        text = json.dumps({"format_version": _FORMAT_VERSION} | asdict(letter), default=str)
        self._queue.ask(lambda: self._queue.redis.hset(_KEY, letter.id, text))
        logging.getLogger("agent_reach").error("Dead letter %s: %s", letter.id, letter.cause)

    def count(self) -> int:
        return int(self._queue.ask(lambda: self._queue.redis.hlen(_KEY)))

    def all(self) -> list[DeadLetter]:
        """Oldest first."""
        letters = []
        for text in self._queue.ask(lambda: dict(self._queue.redis.hscan_iter(_KEY))).values():
            fields = json.loads(text)
            refuse_newer(
                fields.pop("format_version"), _FORMAT_VERSION, f"A dead letter at {self._queue.where}"
            )
            letters.append(DeadLetter(**fields))
        return sorted(letters, key=lambda letter: letter.time)

    def replay(self, letter: DeadLetter) -> bool:
        """Put it back on the queue, if it is the call of a task. Should it fail again, it gets a new id."""
        if letter.task:
            self._queue.send_task(letter.task, letter.args)
            self.discard(letter)
        return bool(letter.task)

    def discard(self, letter: DeadLetter) -> None:
        self._queue.ask(lambda: self._queue.redis.hdel(_KEY, letter.id))
