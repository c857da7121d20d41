"""The messages of a tau2 voice run, which is recorded as ticks in which both sides may speak."""

from __future__ import annotations

from typing import Any

from agent_reach.ingest.spans.fields import listed
from agent_reach.messages import read_usage
from agent_reach.values import as_number, dig


def messages_of(ticks: list[Any]) -> list[Any]:
    """Speech is joined into utterances, each placed where it began. Calls and results stay as tau2 writes them."""
    messages: list[Any] = []
    speaking: dict[str, tuple[dict[str, Any], int, set[str]]] = {}
    for number, tick in enumerate(ticks):
        time = dig(tick, "timestamp")
        for side, role in (("user", "user"), ("agent", "assistant")):
            chunk = dig(tick, f"{side}_chunk")
            if (words := dig(chunk, "content")) and isinstance(words, str):
                ids = set(map(str, listed(chunk.get("utterance_ids"))))
                said, last_tick, known = speaking.get(role, ({}, -1, set()))
                # One side may say "mm-hm" while the other goes on.
                if not said or not (said is messages[-1] or last_tick == number - 1 or ids & known):
                    messages.append(said := {"role": role, "content": "", "timestamp": time})
                said["content"] += words
                speaking[role] = (said, number, ids)
            if calls := listed(dig(tick, f"{side}_tool_calls")) or listed(dig(chunk, "tool_calls")):
                messages.append({"role": role, "content": None, "tool_calls": calls, "timestamp": time})
                speaking.pop(role, None)
            if role == "assistant":
                _charge(messages, chunk)
            messages += listed(dig(tick, f"{side}_tool_results"))
    return messages


def _charge(messages: list[Any], chunk: Any) -> None:
    """Adds what a chunk cost to the agent's latest decision."""
    tokens, cost = read_usage(dig(chunk, "usage")), as_number(dig(chunk, "cost"))
    if not (any(tokens) or cost):
        return
    decision: dict[str, Any] = next(
        (each for each in reversed(messages) if dig(each, "role") == "assistant"), {}
    )
    if any(tokens):
        pairs = zip(read_usage(decision.get("usage")), tokens, strict=True)
        sent, received = ((before or 0) + (now or 0) for before, now in pairs)
        decision["usage"] = {"input_tokens": sent, "output_tokens": received}
    if cost:
        decision["cost"] = decision.get("cost", 0) + cost
