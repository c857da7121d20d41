"""Chat JSON: a run, or a verdict that arrives after its run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from agent_reach.chat import run_from_chat
from agent_reach.ingest.labels import read_label
from agent_reach.model import Label, Run


def matches(record: Mapping[str, Any]) -> bool:
    return "messages" in record or record.get("type") == "verdict"


def read(record: Mapping[str, Any]) -> Iterator[Run | Label]:
    if "messages" in record:
        yield run_from_chat(record)
    elif label := read_label(record):
        yield label
