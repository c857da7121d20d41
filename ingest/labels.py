"""Reads verdicts and expected calls from a CSV or JSON Lines file of labels."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agent_reach.errors import InputError
from agent_reach.expected import read_expected_calls
from agent_reach.ingest.files import as_text, open_bytes
from agent_reach.ingest.json_stream import Record, read_records
from agent_reach.model import Expectation, Label
from agent_reach.redaction.redactor import storable
from agent_reach.values import as_name, as_success

_HEADER_WITHIN = 20  # Spreadsheets put titles and notes above the header.


def read_label(record: Any) -> Iterator[Label | Expectation]:
    """Its verdict unless that is blank, and then its expected calls, so that a fault in those costs no verdict."""
    if not isinstance(record, Mapping):
        raise InputError("a label must be an object with `run_id` and `success`")
    fields = {_column(name): value for name, value in record.items()}
    run_id, task_id, version = (as_name(fields.get(name)) for name in ("runid", "taskid", "version"))
    has_verdict = run_id is not None and "success" in fields
    if not has_verdict and not ((run_id or task_id) and "expectedcalls" in fields):
        raise InputError(
            "a label needs `run_id` and `success`, or `expected_calls` with `run_id` or `task_id`"
        )
    if (success := as_success(fields.get("success"))) is not None and run_id:
        source = as_name(fields.get("source")) or "label"
        yield Label(storable(run_id), success, storable(source), version and storable(version))
    if (calls := read_expected_calls(fields.get("expectedcalls"))) is not None:
        yield Expectation(
            run_id, None if run_id else task_id, version, calls, as_name(fields.get("keyfingerprint"))
        )
    if success is not None and not run_id:
        raise InputError("`success` needs a `run_id`")


def label_records(name: str) -> Iterator[Record]:
    with open_bytes(name) as stream:
        if stream.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError("this is a spreadsheet or an archive: save it as CSV")
        text = as_text(stream, name).read()
    if re.match(r"\s*(?:\{|\[\s*[{\]])|(?:#.*\n|\s)*+\{", text):
        yield from read_records(io.StringIO(text))
    else:
        yield from _rows(text)


def _rows(text: str) -> Iterator[Record]:
    lines = io.StringIO(text).readlines()
    start, delimiter, header = _find_header(lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and list(map(_column, cells)) != header:
                cells += [""] * (len(header) - len(cells))
                yield Record(start + reader.line_num, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        yield Record(start + reader.line_num, "", f"not valid CSV, so the rest is left unread: {error}")


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        for delimiter in ",;\t|":
            header = [_column(cell) for cell in next(csv.reader([line[:10_000]], delimiter=delimiter), [])]
            if {"runid", "success"} <= set(header):
                if header.count("runid") > 1 or header.count("success") > 1:
                    raise InputError(f"line {number} names the column `run_id` or `success` twice")
                return number, delimiter, header
    raise InputError("no header with the columns `run_id` and `success`")


def _column(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
