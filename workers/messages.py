"""A call of one of our tasks, whether Celery delivered it or a worker read it from the queue itself."""

from __future__ import annotations

import base64
import inspect
import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kombu import serialization
from kombu.exceptions import KombuError

from agent_reach.errors import InputError
from agent_reach.workers.ingest import Done
from agent_reach.workers.queue import RECEIPT_HEADER, UNACKED, Queue

_LEFT_TO_CELERY = ("retries", "eta", "expires", "compression", "group")


class Job(Protocol):
    """The work of one task. It must be safe to do twice. An `InputError` is not retried."""

    def work(self, project: Any, records: Any, /, *, last_try: bool) -> Done: ...

    def work_together(self, project: str, messages: Sequence[Any], /) -> Iterator[Done]:
        """As `work` on the records of each message in turn, in fewer writes. It yields each once it is stored."""

    def redacted(self, project: Any, records: Any, /) -> list[Any]:
        """The arguments as a dead letter may keep them. A call may name them as this method does."""


@dataclass(frozen=True, slots=True, eq=False)
class Message:
    """One that Celery delivered has a `delivery_tag`. Any other has the `envelope` that was on the queue."""

    task: str
    id: str
    project: Any
    records: Any
    receipts: str | None
    envelope: bytes | None = None
    delivery_tag: str | None = None

    def copy_for(self, queue: Queue) -> bytes:
        """What to put on the queue, to have it delivered again."""
        if self.envelope:
            return self.envelope
        if not (held := queue.ask(lambda: queue.redis.hget(UNACKED, self.delivery_tag))):
            raise LookupError("it has been handed to another worker")
        envelope = json.loads(held)[0]
        # Otherwise acknowledging this delivery could remove the copy from the worker that holds it by then.
        envelope["properties"]["delivery_tag"] = str(uuid.uuid4())
        return json.dumps(envelope).encode()


def bound_arguments(job: Job, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
    """The project and the records."""
    if len(args) != 2 or kwargs:
        signature = inspect.signature(job.redacted)
        try:
            args = signature.bind(*args, **kwargs).args
        except TypeError as error:
            raise InputError(f"takes ({', '.join(signature.parameters)}): {error}") from None
    return args[0], args[1]


def plain_call(envelope: bytes, jobs: Mapping[str, Job]) -> Message | None:
    """None unless it is a first try, in JSON, that asks nothing more of Celery, such as a delay or a callback."""
    try:
        fields = json.loads(envelope)
        headers, kind = fields["headers"], fields["content-type"]
        if kind != "application/json" or any(map(headers.get, _LEFT_TO_CELERY)):
            return None
        is_encoded = fields["properties"].get("body_encoding") == "base64"
        body = base64.b64decode(fields["body"]) if is_encoded else fields["body"]
        args, kwargs, sequels = serialization.loads(body, kind, fields["content-encoding"])
        project, records = bound_arguments(jobs[headers["task"]], args, kwargs)
        texts = project, headers["id"], headers.get(RECEIPT_HEADER) or ""
        if not isinstance(args, list) or any(sequels.values()) or {type(text) for text in texts} != {str}:
            return None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, KombuError, InputError):
        return None
    return Message(headers["task"], headers["id"], project, records, headers.get(RECEIPT_HEADER), envelope)
