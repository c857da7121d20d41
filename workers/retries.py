"""How every task fails: an outage is waited out, a fault is retried a few times, and then it is a dead letter."""

from __future__ import annotations

import inspect
import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, Protocol

from celery.exceptions import Reject, Retry

from agent_reach.errors import InputError, ReachError
from agent_reach.redaction.redactor import Redactor
from agent_reach.store.outage import UnavailableError
from agent_reach.workers.dead_letters import DeadLetter, DeadLetters, letter_id
from agent_reach.workers.ingest import Done
from agent_reach.workers.progress import Progress
from agent_reach.workers.queue import RECEIPT_HEADER, Queue

RETRIES = 3
"""They wait 1, 2 and 4 seconds. The death of the process that held the message uses one up too."""

_Call = tuple[Sequence[Any], Mapping[str, Any]]
_log = logging.getLogger("agent_reach")


class Job(Protocol):
    """The work of one task. It must be safe to do twice. An `InputError` is not retried."""

    def work(self, project: Any, records: Any, /, *, last_try: bool) -> Done: ...

    def redacted(self, project: Any, records: Any, /) -> list[Any]:
        """The arguments as a dead letter may keep them. A call may name them as this method does."""


def run_job(task: Any, job: Job, queue: Queue, redactor: Redactor, progress: Progress, call: _Call) -> None:
    """`task` is the bound Celery task, and `call` its positional and its keyword arguments."""
    try:
        _settle(task, job, queue, redactor, progress, call)
    except Retry:
        raise
    except Exception as error:
        # Redis took neither its retry nor its dead letter, as on a full disk. Celery would drop the message.
        _log.warning("A message goes back on the queue: %s", redactor.text(str(error)))
        time.sleep(1)
        raise Reject(requeue=True) from None


def _settle(task: Any, job: Job, queue: Queue, redactor: Redactor, progress: Progress, call: _Call) -> None:
    request = task.request
    try:
        args = _bound(job, *call)
    except InputError as error:
        name, done = None, Done(Counter(), [_redacted_call(redactor, call)], f"{task.name} {error}")
    else:
        name, done = task.name, _attempt(task, job, args, progress)
    if done.left is not None:
        DeadLetters(queue).add(DeadLetter(letter_id(request.id), redactor.text(done.cause), name, done.left))
        done.tally["dead letters"] += 1
    if receipts := (request.headers or {}).get(RECEIPT_HEADER):
        queue.leave_receipt(receipts, request.id, done.tally)


def _redacted_call(redactor: Redactor, call: _Call) -> Any:
    try:
        return redactor.value(list(call))
    except InputError:  # It is nested too deeply.
        return redactor.text(repr(call))


def _bound(job: Job, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    signature = inspect.signature(job.redacted)
    try:
        return list(signature.bind(*args, **kwargs).args)
    except TypeError as error:
        raise InputError(f"takes ({', '.join(signature.parameters)}): {error}") from None


def _attempt(task: Any, job: Job, args: list[Any], progress: Progress) -> Done:
    retries = task.request.retries or 0
    if retries > RETRIES:
        # If redacting it killed a process too, it is kept as it came, which is how the broker held it.
        kept = job.redacted(*args) if retries == RETRIES + 1 else args
        return Done(Counter(), kept, "the process that worked on it died each time")
    try:
        return _despite_outages(job, args, progress, last_try=retries == RETRIES)
    except Exception as error:
        cause = str(error) if isinstance(error, ReachError) else f"{type(error).__name__}: {error}"
        if isinstance(error, InputError) or retries == RETRIES:
            return Done(Counter(), _redacted_if_possible(job, args), cause)
        raise task.retry(countdown=2**retries, argsrepr="(...)") from None


def _redacted_if_possible(job: Job, args: list[Any]) -> list[Any]:
    try:
        return job.redacted(*args)
    except Exception:
        return args


def _despite_outages(job: Job, args: list[Any], progress: Progress, last_try: bool) -> Done:
    """The message is held meanwhile, so the queue keeps its order."""
    for waited in count():
        try:
            with progress.trying():
                return job.work(*args, last_try=last_try)
        except UnavailableError as error:
            if waited % 60 == 0:
                _log.warning("Waiting for the database. %s", error)
            time.sleep(1)
    raise AssertionError
