"""Fits a value to the JSON Schema that a tool declares: converts what loses nothing, and refuses the rest."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agent_reach.runtime.times import convert_time, time_format, zone
from agent_reach.values import as_number

Schema = Mapping[str, Any]
_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_LIMITS = {
    "minimum": ("at least {}", lambda value, limit: value >= limit),
    "maximum": ("at most {}", lambda value, limit: value <= limit),
    "exclusiveMinimum": ("above {}", lambda value, limit: value > limit),
    "exclusiveMaximum": ("below {}", lambda value, limit: value < limit),
    "minLength": ("at least {} characters long", lambda value, limit: len(value) >= limit),
    "maxLength": ("at most {} characters long", lambda value, limit: len(value) <= limit),
    "minItems": ("a list of at least {}", lambda value, limit: len(value) >= limit),
    "maxItems": ("a list of at most {}", lambda value, limit: len(value) <= limit),
}


def as_json(value: Any) -> Any:
    """A copy that shares nothing with `value`. Raises ValueError for what JSON cannot hold."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, RecursionError, ValueError):
        raise ValueError("must be a JSON value") from None


def fit(value: Any, schema: Schema, given: Schema | None = None) -> Any:
    """`given` is the schema under which the value was produced. Raises ValueError with what it must be."""
    kinds = _kinds(schema)
    if value is None and "null" in kinds:
        return None
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        value = _fit_one(value, choices, given)
    if time_format(schema):
        value = convert_time(value, schema, given or {})
    if kinds and not any(type(value) in _TYPES[kind] for kind in kinds):
        value = _retyped(value, kinds)
    allowed = [schema["const"]] if "const" in schema else schema.get("enum")
    if allowed is not None and value not in allowed:
        raise ValueError(f"must be one of {json.dumps(allowed, ensure_ascii=False)}")
    if isinstance(value, str) and not re.search(schema.get("pattern", ""), value):
        raise ValueError(f"must match {schema['pattern']}")
    suffix = {str: "Length", list: "Items", int: "imum", float: "imum"}.get(type(value), " ")
    for keyword, (words, holds) in _LIMITS.items():
        if keyword in schema and keyword.endswith(suffix) and not holds(value, schema[keyword]):  # type: ignore[no-untyped-call]
            raise ValueError(f"must be {words.format(schema[keyword])}")
    if isinstance(value, list) and isinstance(schema.get("items"), Mapping):
        return [fit(item, schema["items"], (given or {}).get("items")) for item in value]
    return _fit_fields(value, schema, given or {}) if isinstance(value, dict) else value


def schema_problems(schema: Any) -> list[str]:
    """What would keep `fit` from using a schema."""
    if not isinstance(schema, Mapping) or not isinstance(schema.get("properties", {}), Mapping):
        return [f"{schema!r:.60} is not a schema"]
    lists = ("required", "enum", "anyOf", "oneOf")
    if wrong := [key for key in lists if not isinstance(schema.get(key, []), list | tuple)]:
        return [f"`{wrong[0]}` is a list"]
    problems = [f"{kind!r} is not a JSON type" for kind in _kinds(schema) if str(kind) not in _TYPES]
    problems += [f"`{key}` is a number" for key in _LIMITS if type(schema.get(key, 0)) not in (int, float)]
    problems += ["`required` lists names" for name in schema.get("required", ()) if not isinstance(name, str)]
    try:
        re.compile(schema.get("pattern", ""))
        zone(schema)
    except (re.error, KeyError, ValueError, TypeError, OSError) as error:
        problems.append(f"its pattern or timezone is not valid ({error})")
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    inner += [schema["items"]] if isinstance(schema.get("items"), Mapping) else []
    return problems + [problem for each in inner for problem in schema_problems(each)]


def _kinds(schema: Schema) -> list[str]:
    named = schema.get("type") or []
    return list(named) if isinstance(named, list | tuple) else [named]


def _fit_one(value: Any, choices: list[Schema], given: Schema | None) -> Any:
    """A choice of the value's own type is tried before any that would convert it."""
    reasons = []
    for choice in sorted(
        choices, key=lambda each: all(type(value) not in _TYPES[kind] for kind in _kinds(each))
    ):
        try:
            return fit(value, choice, given)
        except ValueError as error:
            reasons.append(str(error))
    raise ValueError(", or ".join(reasons))


def _retyped(value: Any, kinds: list[str]) -> Any:
    if "string" in kinds and type(value) in (int, float):
        return str(value)
    if "integer" in kinds and type(value) is float and value.is_integer():
        return int(value)
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            read = json.loads(value)
            is_finite = not isinstance(read, float) or as_number(read) is not None
            if is_finite and any(type(read) in _TYPES[kind] for kind in kinds if kind != "null"):
                return as_json(read)
    raise ValueError(f"must be of type {' or '.join(kinds)}")


def _fit_fields(value: dict[str, Any], schema: Schema, given: Schema) -> dict[str, Any]:
    known, fitted = schema.get("properties", {}), {}
    if missing := [name for name in schema.get("required", ()) if name not in value]:
        raise ValueError(f"must hold `{missing[0]}`")
    for name, item in value.items():
        if name not in known and schema.get("additionalProperties") is False:
            raise ValueError(f"must not hold `{name}`")
        try:
            fitted[name] = fit(item, known.get(name, {}), given.get("properties", {}).get(name))
        except ValueError as error:
            raise ValueError(f"holds `{name}`, which {error}") from None
    return fitted
