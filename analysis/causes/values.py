"""Compares the arguments of two calls. Letter case, the spelling of numbers and the order of lists do not matter."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any, Literal

from agent_reach.redaction.redactor import PLACEHOLDER
from agent_reach.values import json_in_text

Gap = Literal["value", "text", "detail"]
"""How two values differ: outright, as free text, or only in a part that one of them leaves out."""

# With a leading zero it is an id, and no number.
_NUMBER = re.compile(r"[+-]?(?:0|[1-9]\d{0,30}|[1-9]\d{0,2}(?:,\d{3}){1,9})(?:\.\d{1,30})?(?:e[+-]?\d\d?)?")
_FREE_TEXT = re.compile(r"(?:\S+\s+){3}\S|[\u4e00-\u9fff]{8}")
_EMPTY: tuple[Any, ...] = (None, "", [], {})


def comparable(value: Any) -> Hashable:
    """Equal exactly where the values mean the same. Whatever is empty is None."""
    value = json_in_text(value)
    if isinstance(value, Mapping):
        parts = ((name, comparable(item)) for name, item in value.items())
        return frozenset(part for part in parts if part[1] is not None) or None
    if isinstance(value, list):
        items = sorted(map(comparable, value), key=_spelling)
        return tuple(items) if len(items) > 1 else next(iter(items), None)
    text = "" if value is None else str(value).strip().casefold()
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else text or None


def argument_gaps(given: Mapping[str, Any], needed: Mapping[str, Any], *, one_key: bool) -> dict[str, Gap]:
    """The arguments that differ. Hidden values are told apart only where `one_key` hid both."""
    gaps: dict[str, Gap] = {}
    for name in {**needed, **given}:
        one, other = given.get(name), needed.get(name)
        if not one_key:
            one, other = without_hashes(one), without_hashes(other)
        if one == other or comparable(one) == comparable(other):
            continue
        if other in _EMPTY or alike(one, other):
            gaps[name] = "detail"
        elif one not in _EMPTY and is_free_text(other):
            gaps[name] = "text"
        else:
            gaps[name] = "value"
    return gaps


def is_free_text(value: Any) -> bool:
    return isinstance(value, str) and bool(_FREE_TEXT.search(value))


def alike(one: Any, other: Any) -> bool:
    """Whether they agree in every field that both have."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        shared = one.keys() & other.keys()
        return bool(shared) and all(alike(one[name], other[name]) for name in shared)
    if isinstance(one, list) and isinstance(other, list):
        return unshared(one, other) == ([], [])
    return comparable(one) == comparable(other)


def unshared(one: list[Any], other: list[Any]) -> tuple[list[Any], list[Any]]:
    """The items of each list that have no like in the other."""
    own, left = [], list(other)
    for item in one:
        match = next((place for place, each in enumerate(left) if alike(item, each)), None)
        if match is None:
            own.append(item)
        else:
            del left[match]
    return own, left


def _spelling(value: Hashable) -> str:
    """The same for equal values, which `repr` is not for sets and decimals."""
    if isinstance(value, frozenset | tuple):
        return f"({','.join(sorted(map(_spelling, value)))})"
    return f"{value.normalize():f}" if isinstance(value, Decimal) else str(value)


def without_hashes(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: without_hashes(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(without_hashes, value))
    return PLACEHOLDER.sub(r"[\1]", value) if isinstance(value, str) else value
