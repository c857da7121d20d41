"""Reads files and records into redacted runs and labels. A bad record is set aside and the rest load."""

from __future__ import annotations

import hashlib
import io
import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from agent_reach.errors import InputError
from agent_reach.expected import UNREAD
from agent_reach.ingest.files import as_text, find_files, open_bytes
from agent_reach.ingest.formats import FORMATS, Item, format_of, otlp_protobuf
from agent_reach.ingest.formats.own import HEAD_BYTES, load_reader
from agent_reach.ingest.formats.records import is_meant_as_run, single_records
from agent_reach.ingest.json_stream import Record, read_records
from agent_reach.ingest.labels import label_records, read_label
from agent_reach.ingest.own_checks import Check, Checks, judged, load_checks
from agent_reach.ingest.rules import Rules
from agent_reach.ingest.spans.gathering import Gathering, Piece
from agent_reach.ingest.spans.span import Span
from agent_reach.ingest.times import UnreadTime
from agent_reach.model import Addition, Expectation, Label, Run
from agent_reach.redaction.fingerprint import redact_expectation, redact_run
from agent_reach.redaction.redactor import Redactor, storable
from agent_reach.values import dig

_WARNINGS_SHOWN = 20
_KEPT_CHARS = 1 << 20
_log = logging.getLogger("agent_reach")


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that could not be read. `cause` and `record` are redacted."""

    file: str
    line: int
    cause: str
    record: str


class Reading:
    """One pass over some input. Everything it yields is redacted, and `rejections` gathers the rest."""

    def __init__(
        self,
        redactor: Redactor,
        version: str | None = None,
        checks: Sequence[Check] = (),
        rules: Rules | None = None,
    ) -> None:
        self._redactor = redactor
        self._version = version
        self._checks = checks
        self._rules = rules or Rules()
        self._readers = [load_reader(source) for source in self._rules.readers]
        self._named_after_files: Counter[str] = Counter()
        self._with_unread_times: set[str] = set()
        self._warnings = 0
        self.rejections: list[Rejection] = []
        self.runs = 0
        self.verdicts = 0

    def paths(self, paths: Iterable[str | os.PathLike[str]]) -> Iterator[Addition]:
        """A missing path is an error at once, before anything is read."""
        given = [os.fspath(path) for path in paths]
        return self._files(find_files(given), {os.path.realpath(path) for path in given})

    def records(self, records: Iterable[Record], source: str) -> Iterator[Addition]:
        """Records from anywhere, such as a request's body. `source` names them in rejections."""
        spans = Gathering(self._rules.spans, self._reject)
        yield from self._records(records, source, spans)
        yield from self._assembled(spans)

    def labels(self, path: str | os.PathLike[str]) -> list[Label | Expectation]:
        name = os.fspath(path)
        try:
            records = list(label_records(name))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        return self.label_records(records, name)

    def label_records(self, records: Iterable[Record], source: str) -> list[Label | Expectation]:
        """Where they give one run both verdicts, the failure wins."""
        found: dict[tuple[str, str, str | None], Label] = {}
        expectations = []
        for record in records:
            try:
                if record.cause:
                    raise InputError(record.cause)
                for label in read_label(record.value):
                    if isinstance(label, Expectation):
                        expectations.append(redact_expectation(self._redactor, label))
                    else:
                        key = (label.run_id, label.source, label.version)
                        found[key] = min(label, found.get(key, label), key=lambda each: each.success)
            except InputError as error:
                self._reject(source, record.line, str(error), record.value)
        self.verdicts += len(found) + len(expectations)
        return [*found.values(), *expectations]

    def require(self, *, runs: bool = True) -> None:
        """Refuse input in which nothing was readable."""
        if runs and not self.runs:
            raise InputError(f"No runs could be read. {self._tried()}")
        if not self.runs and not self.verdicts:
            raise InputError("No labels could be read.")

    def finish(self, run: Run) -> Run:
        """Judge a run with the user's checks, then redact it."""
        for check in self._checks:
            try:
                run = judged(run, check)
            except Exception as error:
                cause = self._redactor.text(f"{type(error).__name__}: {error}")
                self._warn(f"The check gave no verdict for run {run.run_id}: {cause}")
        run = redact_run(self._redactor, run)
        if unread := dig(run.metadata, UNREAD, "cause"):
            self._warn(f"Run {run.run_id} is read without its expected calls: {unread}.")
        self.runs += 1
        return run

    def _files(self, names: list[str], named: set[str]) -> Iterator[Addition]:
        spans = Gathering(self._rules.spans, self._reject)
        for name in names:
            try:
                with open_bytes(name) as stream:
                    yield from self._file(stream, name, spans, os.path.realpath(name) in named)
            except InputError as error:
                self._reject(name, 1, str(error), "")
        yield from self._assembled(spans)

    def _file(
        self, stream: io.BufferedReader[Any], name: str, spans: Gathering, is_named: bool
    ) -> Iterator[Addition]:
        head = stream.peek(HEAD_BYTES)
        if otlp_protobuf.matches(head):
            for number, item in enumerate(otlp_protobuf.read_file(stream.read()), 1):
                if isinstance(item, InputError):
                    self._reject(name, number, str(item), item.part)
                else:
                    spans.add(item, name, number)
            return
        text = as_text(stream, name)
        if self._readers:
            beginning = io.TextIOWrapper(io.BytesIO(head[:HEAD_BYTES]), text.encoding, "replace").read()
            if own := next((reader for reader in self._readers if reader.accepts(beginning)), None):
                yield from self._records(own.records(text), name, spans)
                return
        records = read_records(text)
        # Only a file with a run in it has bad records. Any other is simply not for us.
        ahead = []
        for record in islice(records, 1_000):
            ahead.append(record)
            if is_meant_as_run(record):
                yield from self._records(chain(ahead, records), name, spans)
                return
        if is_named:
            _log.warning("Skipped %s: it holds no runs. %s", name, self._tried())
        else:
            _log.info("Skipped %s: it holds no runs.", name)

    def _records(self, records: Iterable[Record], source: str, spans: Gathering) -> Iterator[Addition]:
        alike: Counter[str] = Counter()
        for record in single_records(records):
            if record.cause:
                self._reject(source, record.line, record.cause, record.value)
                continue
            try:
                for number, item in enumerate(self._items(record, source)):
                    if isinstance(item, InputError):
                        self._reject(source, record.line, str(item), item.part)
                    elif isinstance(item, Span | Piece):
                        spans.add(item, source, record.line)
                    elif isinstance(item, Expectation):
                        self.verdicts += 1
                        yield redact_expectation(self._redactor, item)
                    elif isinstance(item, Label):
                        self.verdicts += 1
                        yield item
                    else:
                        run = item if item.run_id else self._named_after_file(item, source)
                        run_id = run.run_id or _derived_id(record.value, number, alike)
                        yield self.finish(replace(run, run_id=run_id, version=self._version or run.version))
            except InputError as error:
                self._reject(source, record.line, str(error), record.value)
            except RecursionError:
                self._reject(source, record.line, "JSON is nested too deeply", "")

    def _items(self, record: Record, source: str) -> Iterator[Addition | Span | Piece | InputError]:
        """A file spells its times in one way, so only its first unread time is warned of."""
        for item in self._read(record.value):
            if not isinstance(item, UnreadTime):
                yield item
            elif source not in self._with_unread_times:
                self._with_unread_times.add(source)
                cause = self._redactor.text(item.message)
                self._warn(f"{storable(source)}:{record.line}: {cause} Others like it are left unknown too.")

    def _read(self, value: Any) -> Iterable[Item]:
        if not isinstance(value, Mapping):
            raise InputError("a run must be a JSON object")
        if known := format_of(value):
            return known.read(value)
        raise InputError(f"no `messages` in this record. {self._tried()}")

    def _named_after_file(self, run: Run, source: str) -> Run:
        """SWE-agent names the file after the task, and labels refer to that name."""
        task, suffix, _ = Path(source).name.rpartition(".traj")
        if not task or not source.endswith((suffix, f"{suffix}.gz")):
            return run
        self._named_after_files[task] += 1
        trial = self._named_after_files[task]
        return replace(run, run_id=task if trial == 1 else f"{task}-{trial}", task_id=run.task_id or task)

    def _assembled(self, spans: Gathering) -> Iterator[Addition]:
        for item in spans.runs(self._redactor.text):
            if isinstance(item, Label):
                self.verdicts += 1
                yield replace(item, source=storable(item.source))
                continue
            try:
                yield self.finish(replace(item, version=self._version or item.version))
            except InputError as error:
                self._reject(f"trace {item.run_id}", 1, str(error), "")

    def _tried(self) -> str:
        names = ", ".join([*(own.name for own in self._readers), *(known.name for known in FORMATS)])
        return f"Tried {names}. For any other format, name a reader under [readers] in --rules."

    def _reject(self, source: str, line: int, cause: str, record: Any) -> None:
        try:
            kept = (
                record
                if isinstance(record, str)
                else json.dumps(self._redactor.value(record), ensure_ascii=False)
            )
        except InputError:
            kept = ""
        rejection = Rejection(
            storable(source), line, self._redactor.text(cause), self._redactor.text(kept)[:_KEPT_CHARS]
        )
        self.rejections.append(rejection)
        self._warn(f"{rejection.file}:{line}: rejected: {rejection.cause}")

    def _warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= _WARNINGS_SHOWN:
            _log.warning("%s", message)
        elif self._warnings == _WARNINGS_SHOWN + 1:
            _log.warning("Further warnings about records are not shown.")


def start_reading(rules: Rules | None = None, version: str | None = None, check: Checks = None) -> Reading:
    redactor = Redactor(rules.redact if rules else ())
    return Reading(redactor, version, load_checks(check), rules)


def _derived_id(record: Any, number: int, alike: Counter[str]) -> str:
    """Identical records are numbered: two trials that went alike are two runs."""
    digest = hashlib.sha256(json.dumps([record, number], sort_keys=True).encode()).hexdigest()[:12]
    alike[digest] += 1
    return f"run-{digest}" if alike[digest] == 1 else f"run-{digest}-{alike[digest]}"
