"""Compares a tool's declaration with its function, with the schema its provider now gives, and with a real result."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from agent_reach.runtime.declarations import Tool, properties, required
from agent_reach.runtime.failures import StepError
from agent_reach.runtime.invoking import invoke, outputs_of

_TYPE_NAMES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


@dataclass(frozen=True, kw_only=True)
class Health:
    """Times are seconds since the epoch. `verified_at` is when the tool last passed a check as now declared."""

    tool: str
    added_at: float
    used_at: float | None = None
    verified_at: float | None = None
    problems: tuple[str, ...] = ()


def examine(tool: Tool, live: Tool | None) -> list[str]:
    problems = [*_against_function(tool), *(_against_schema(tool, live) if live else ())]
    if tool.example is not None and tool.function and not problems:
        try:
            outputs_of(tool, invoke(tool, tool.example))
        except StepError as error:
            problems.append(f"its example failed: {error.failure.reason}")
    return problems


def _against_function(tool: Tool) -> Iterator[str]:
    try:
        taken = inspect.signature(tool.function).parameters if tool.function else None
    except (TypeError, ValueError):
        taken = None
    if taken is None:
        return
    declared = properties(tool)
    if not any(each.kind == each.VAR_KEYWORD for each in taken.values()):
        yield from (f"its function no longer takes `{name}`" for name in declared if name not in taken)
    for name, each in taken.items():
        if each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield from [f"its function requires `{name}`"] * (name not in required(tool))
        kind = _TYPE_NAMES.get(str(getattr(each.annotation, "__name__", each.annotation)))
        stated = declared.get(name, {}).get("type")
        if kind and isinstance(stated, str) and stated != kind and (stated, kind) != ("integer", "number"):
            yield f"its function takes `{name}` as {kind}, not {stated}"


def _against_schema(tool: Tool, live: Tool) -> Iterator[str]:
    ours, theirs = properties(tool), properties(live)
    yield from (f"`{name}` is gone from its schema" for name in ours if name not in theirs)
    yield from (f"`{name}` is new in its schema" for name in theirs if name not in ours)
    yield from (f"`{name}` is now required" for name in required(live) if name not in required(tool))
    for name in ours.keys() & theirs.keys():
        before, now = _shape(ours[name]), _shape(theirs[name])
        # We may declare more than the provider does, such as the format of a time.
        for key in sorted(key for key in now if before.get(key) != now[key]):
            yield f"the {key} of `{name}` changed from {before.get(key)!r} to {now[key]!r}"


def _shape(schema: Any) -> Any:
    if not isinstance(schema, Mapping):
        return schema
    prose = ("description", "title")
    return {
        key: _shape(value) for key, value in schema.items() if not (key in prose and isinstance(value, str))
    }
