"""One module for each format, with `matches(record)` and `read(record)`, and the table of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from agent_reach.errors import InputError
from agent_reach.ingest.formats import (
    atif,
    chat,
    flat_spans,
    jaeger,
    langfuse,
    langsmith,
    mini_swe,
    otlp,
    swe_agent,
    tau2,
    tau_bench,
)
from agent_reach.ingest.spans.gathering import Piece
from agent_reach.ingest.spans.span import Span
from agent_reach.ingest.times import UnreadTime
from agent_reach.model import Addition

Item = Addition | Span | Piece | UnreadTime | InputError


class Format(NamedTuple):
    """`read` raises where the whole record is bad, and yields an error where only one run or span in it is."""

    name: str
    matches: Callable[[Mapping[str, Any]], bool]
    read: Callable[[Mapping[str, Any]], Iterable[Item]]


# The first match wins, so chat JSON comes last of the runs, and flat spans last of the spans.
FORMATS = (
    Format("tau-bench", tau_bench.matches, tau_bench.read),
    Format("tau2", tau2.matches, tau2.read),
    Format("mini-swe-agent", mini_swe.matches, mini_swe.read),
    Format("ATIF", atif.matches, atif.read),
    Format("SWE-agent", swe_agent.matches, swe_agent.read),
    Format("chat JSON", chat.matches, chat.read),
    Format("OTLP and Tempo", otlp.matches, otlp.read),
    Format("Jaeger", jaeger.matches, jaeger.read),
    Format("LangSmith", langsmith.matches, langsmith.read),
    Format("Langfuse", langfuse.matches, langfuse.read),
    Format("OpenTelemetry spans", flat_spans.matches, flat_spans.read),
)


def format_of(value: Any) -> Format | None:
    return (
        next((known for known in FORMATS if known.matches(value)), None)
        if isinstance(value, Mapping)
        else None
    )
