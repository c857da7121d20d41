"""The queue as a sender sees it: publishing runs, its depth, its workers, and receipts."""

from __future__ import annotations

import json
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import redis
from celery import Celery
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

from agent_reach.chat import run_to_chat
from agent_reach.errors import InputError, StoreError
from agent_reach.expected import expected_to_chat
from agent_reach.model import Addition, Expectation, Run
from agent_reach.store.env_file import without_password
from agent_reach.store.outage import UnavailableError

T = TypeVar("T")

QUEUE = "agent-reach"
INGEST = "agent_reach.ingest"
# Not Celery's default keys, which another application on the same Redis would share with us.
UNACKED = "agent-reach:unacked"
UNACKED_INDEX = "agent-reach:unacked-index"
WORKERS = "agent-reach:workers"
RECEIPT_HEADER = "agent_reach_receipts"

BATCH = 200
SILENT_SECONDS = 15
"""A worker that has been silent for this long is taken for dead, and its messages go back on the queue."""

_RECEIPTS = "agent-reach:receipts:"
_BATCH_CHARS = 4_000_000
_RECEIPT_SECONDS = 24 * 3600
_PRIORITY_LISTS = (QUEUE, *(f"{QUEUE}\x06\x16{step}" for step in (3, 6, 9)))


class Queue:
    """Safe to share between threads. While Redis is down, every method soon raises `UnavailableError`.

    With `patience`, a method first waits up to that many seconds for Redis to come back.
    """

    def __init__(self, broker: str, patience: float = 0) -> None:
        self.where = without_password(broker)
        self._broker = broker
        self._celery = Celery(set_as_current=False)
        self.patience = patience
        try:
            if not broker.startswith(("redis://", "rediss://")):
                raise ValueError("it must begin with redis:// or rediss://")
            self.redis: Any = redis.Redis.from_url(
                broker, socket_connect_timeout=2, socket_timeout=5, retry=Retry(NoBackoff(), 0)
            )
        except ValueError as error:
            raise InputError(f"{self.where} is not a broker's address: {error}.") from None

    def close(self) -> None:
        self.redis.close()

    def publish(
        self, project: str, items: Iterable[Addition], *, batch: int = BATCH, receipts: str | None = None
    ) -> int:
        """Send redacted runs and labels, in order, and return the number of messages.

        With `receipts`, a name of the caller's choosing, workers report what became of each message.
        """
        sent = 0
        for records in _batches(items, batch):
            self.send_task(INGEST, [project, records], headers={RECEIPT_HEADER: receipts} if receipts else {})
            sent += 1
        return sent

    def send_task(self, task: str, args: Sequence[Any], headers: Mapping[str, str] | None = None) -> None:
        task_id = str(uuid.uuid4())

        def send() -> None:
            options = {"max_retries": 0, "socket_connect_timeout": 2, "socket_timeout": 5}
            with self._celery.connection_for_write(self._broker, transport_options=options) as connection:
                self._celery.send_task(
                    *(task, args),
                    task_id=task_id,
                    queue=QUEUE,
                    headers=dict(headers or {}),
                    argsrepr="(...)",
                    connection=connection,
                    ignore_result=True,
                    retry=False,
                )

        self.ask(send)

    def depth(self) -> int:
        """Messages that are waiting or being worked on."""

        def count() -> int:
            together = self.redis.pipeline()
            for name in _PRIORITY_LISTS:
                together.llen(name)
            return int(sum(together.hlen(UNACKED).execute()))

        return self.ask(count)

    def workers(self) -> list[str]:
        """The living ones, each as PID@HOST."""
        names = self.ask(lambda: self.redis.zrangebyscore(WORKERS, time.time() - SILENT_SECONDS, "+inf"))
        return sorted(name.decode() for name in names)

    def leave_receipt(self, receipts: str, task_id: str, tally: Mapping[str, int]) -> None:
        """A message that is delivered again keeps its first receipt."""
        key = _RECEIPTS + receipts
        self.ask(
            lambda: (
                self.redis.pipeline()
                .hsetnx(key, task_id, json.dumps(tally))
                .expire(key, _RECEIPT_SECONDS)
                .execute()
            )
        )

    def receipt_count(self, receipts: str) -> int:
        return int(self.ask(lambda: self.redis.hlen(_RECEIPTS + receipts)))

    def receipts(self, receipts: str) -> list[Counter[Any]]:
        """For each finished message, how many of its records were added, replaced, dead-lettered and so on."""
        found = self.ask(lambda: self.redis.hvals(_RECEIPTS + receipts))
        return [Counter(json.loads(text)) for text in found]

    def ask(self, request: Callable[[], T]) -> T:
        """Make a request of Redis, with its errors turned into ours."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                with self._explaining():
                    return request()
            except UnavailableError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.25)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OperationalError) as error:
            cause = error.__cause__ if isinstance(error, OperationalError) and error.__cause__ else error
            if isinstance(cause, redis.AuthenticationError):
                raise StoreError(
                    f"Redis at {self.where} refused the login. Give its password as redis://:PASSWORD@HOST:PORT."
                ) from error
            if isinstance(cause, redis.ResponseError):
                raise StoreError(f"Cannot use Redis at {self.where}: {cause}") from error
            raise UnavailableError(
                f"Redis does not answer at {self.where}. If it is the local one, `agent-reach up` starts it."
            ) from error


def as_record(item: Addition) -> dict[str, Any]:
    """An element of the task's `runs`."""
    if isinstance(item, Run):
        return run_to_chat(item, arguments_as_text=False)
    if isinstance(item, Expectation):
        about = {"run_id": item.run_id, "task_id": item.task_id, "version": item.version}
        calls = {"expected_calls": expected_to_chat(item.calls), "key_fingerprint": item.key_fingerprint}
        return {"type": "verdict", **about, **calls}
    return {
        "type": "verdict",
        "run_id": item.run_id,
        "success": item.success,
        "source": item.source,
        "version": item.version,
    }


def _batches(items: Iterable[Addition], most: int) -> Iterator[list[dict[str, Any]]]:
    records: list[dict[str, Any]] = []
    size = 0
    for item in items:
        records.append(as_record(item))
        size += sum(len(event.content or "") for event in item.events) if isinstance(item, Run) else 0
        if len(records) >= most or size > _BATCH_CHARS:
            yield records
            records, size = [], 0
    if records:
        yield records
