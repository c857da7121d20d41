"""What the task `agent_reach.ingest` does: read and redact records, and hand them to the pipeline."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from agent_reach.errors import InputError, ReachError
from agent_reach.ingest.json_stream import Record
from agent_reach.ingest.pipeline import Pipeline
from agent_reach.ingest.reading import Reading
from agent_reach.ingest.settings import Choices
from agent_reach.model import Addition
from agent_reach.redaction.redactor import Redactor
from agent_reach.store.opening import open_store
from agent_reach.store.protocol import Store
from agent_reach.workers.queue import as_record

_PROJECTS_KEPT = 4  # Each holds its FAISS index, and perhaps an embedder.


class Done(NamedTuple):
    """`left` are the redacted arguments for the part that could not be done, and `cause` says why."""

    tally: Counter[Any]
    left: list[Any] | None = None
    cause: str = ""


class Ingester:
    """Opens nothing until it is used, so that it can be made before the worker forks."""

    def __init__(self, db: str, choices: Choices, redactor: Redactor) -> None:
        self._db = db
        self._redactor = redactor
        self._rules = choices.rules
        self.pipeline = lru_cache(_PROJECTS_KEPT)(lambda project: Pipeline(self.store, project, choices))

    @cached_property
    def store(self) -> Store:
        return open_store(self._db)

    def work(self, project: Any, runs: Any, *, last_try: bool) -> Done:
        if (
            not isinstance(project, str)
            or not project.strip()
            or len(project) > 200
            or not project.isprintable()
        ):
            raise InputError("`project` must be a name of 1 to 200 printable characters")
        reading, items = self._read(runs)
        left = _rejected(reading)
        causes = [f"record {rejection.line}: {rejection.cause}" for rejection in reading.rejections]
        try:
            tally: Counter[Any] = self.pipeline(project).ingest(items)
        except Exception as error:
            if not last_try or isinstance(error, ReachError):
                raise
            # A fault that one run sets off must not cost the others in its message.
            tally = Counter()
            for item in items:
                try:
                    tally += self.pipeline(project).ingest([item])
                except ReachError:
                    raise
                except Exception as own:
                    left.append(as_record(item))
                    causes.append(f"run {str(item.run_id)[:80]}: {type(own).__name__}: {own}")
        if not left:
            return Done(tally)
        return Done(tally, [project, left], causes[0] + f" (and {len(causes) - 1} more)" * (len(causes) > 1))

    def redacted(self, project: Any, runs: Any) -> list[Any]:
        reading, items = self._read(runs)
        name = project if isinstance(project, str) else self._redactor.value(project)
        return [name, [*map(as_record, items), *_rejected(reading)]]

    def _read(self, runs: Any) -> tuple[Reading, list[Addition]]:
        reading = Reading(self._redactor, rules=self._rules)
        records: Iterable[Any] = runs if isinstance(runs, list) else [runs]
        return reading, list(reading.records((Record(*each) for each in enumerate(records, 1)), "message"))


def _rejected(reading: Reading) -> list[Any]:
    """As JSON again, so that a record refused for being too new can be replayed after an upgrade."""
    records: list[Any] = [rejection.record for rejection in reading.rejections]
    for index, text in enumerate(records):
        with suppress(ValueError, RecursionError):
            records[index] = json.loads(text)
    return records
