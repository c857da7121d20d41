"""Ids for runs that have none of their own."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from typing import Any


def content_id(record: Any, number: int = 0) -> str:
    """`number` counts the runs that came before this one from the same record."""
    return "run-" + hashlib.sha256(json.dumps([record, number], sort_keys=True).encode()).hexdigest()[:12]


def numbered(name: str, given: Counter[str]) -> str:
    """Two trials that went alike are two runs."""
    given[name] += 1
    return name if given[name] == 1 else f"{name}-{given[name]}"
