"""The user's own rules for errors, endings, redaction, traces, scores and readers, read from a TOML file."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agent_reach.errors import InputError
from agent_reach.ingest.files import as_text, open_bytes
from agent_reach.ingest.spans.assemble import SpanRules
from agent_reach.ingest.spans.scores import checked_score_rules
from agent_reach.model import ENDINGS
from agent_reach.redaction.redactor import compile_pattern

_READING_TABLES = ("traces", "scores", "readers")
_TABLES = {"results": ("ok", "empty", "timeout", "error"), "endings": ENDINGS, "redact": ("patterns",)}


@dataclass(frozen=True, slots=True)
class Rules:
    """Regular expressions by table and key. They are tried before ours.

    `spans` and `readers` matter only while reading, so a project does not record them.
    """

    tables: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)
    spans: SpanRules = field(default_factory=SpanRules)
    readers: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, text: str) -> Rules:
        return cls(json.loads(text))

    def to_json(self) -> str:
        """What a project records. Redaction patterns are left out, as they may spell out a secret."""
        return json.dumps(
            {name: table for name, table in self.tables.items() if name != "redact"}, sort_keys=True
        )

    @property
    def redact(self) -> list[str]:
        return self.tables.get("redact", {}).get("patterns", [])

    def compiled(self, table: str) -> list[tuple[Any, re.Pattern[str]]]:
        given = self.tables.get(table, {})
        return [
            (key, compile_pattern(pattern, re.I)) for key in _TABLES[table] for pattern in given.get(key, [])
        ]


def load_rules(path: str | os.PathLike[str]) -> Rules:
    name = os.fspath(path)
    try:
        with open_bytes(name) as stream:
            tables = tomllib.loads(as_text(stream, name).read())
        traces, scores, readers = (tables.pop(table, None) for table in _READING_TABLES)
        return Rules(
            {table: _checked(table, entries) for table, entries in tables.items() if entries != {}},
            SpanRules(_by_conversation(traces), None if scores is None else checked_score_rules(scores)),
            _readers(readers, Path(name).resolve().parent),
        )
    except (InputError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{name}: {error}") from None


def _by_conversation(table: Any) -> bool:
    if table not in (None, {}, {"group_by": "conversation"}, {"group_by": "trace"}):
        raise InputError('[traces] takes group_by = "conversation" or group_by = "trace"')
    return bool(table != {"group_by": "trace"})


def _readers(table: Any, folder: Path) -> tuple[str, ...]:
    """A reader's file is found from the folder of the rules."""
    if table in (None, {}):
        return ()
    use = table["use"] if isinstance(table, dict) and table.keys() == {"use"} else None
    sources = use if isinstance(use, list) else [use]
    if not all(isinstance(source, str) and source for source in sources):
        raise InputError('[readers] takes use = ["my_reader.py", "an.installed.module"]')
    return tuple(str(folder / source) if source.endswith(".py") else source for source in map(str, sources))


def _checked(table: str, entries: Any) -> dict[str, list[str]]:
    if table not in _TABLES or not isinstance(entries, dict):
        known = ", ".join(f"[{name}]" for name in (*_TABLES, *_READING_TABLES))
        raise InputError(f"`{table}` is not one of the tables {known}")
    checked = {}
    for key, value in entries.items():
        patterns = value if isinstance(value, list) else [value]
        if key not in _TABLES[table]:
            raise InputError(f"[{table}] takes {', '.join(_TABLES[table])}, not `{key}`")
        if not all(isinstance(pattern, str) and pattern for pattern in patterns):
            raise InputError(f"`{table}.{key}` must be a list of regular expressions")
        checked[key] = [compile_pattern(pattern).pattern for pattern in patterns]
    return checked
