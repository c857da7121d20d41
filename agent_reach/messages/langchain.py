"""LangChain's serialised messages: `dumpd`, `messages_to_dict` and `model_dump`, and its standard blocks."""

from __future__ import annotations

from agent_reach.messages.parts import OBJECT, Fields, Part, ResultPart, failed_if, first, read_call
from agent_reach.values import dig

_OWN_KEYS = ("additional_kwargs", "response_metadata", "invalid_tool_calls", "usage_metadata")
_CALLS = ("tool_call", "invalid_tool_call", "tool_call_chunk", "server_tool_call", "server_tool_call_chunk")


def unwrapped(value: Fields) -> Fields:
    """A message is serialised as a call to its constructor, or as its type and its data."""
    if "lc" in value and isinstance(value.get("kwargs"), OBJECT):
        path = value.get("id")
        return {"type": path[-1] if path and isinstance(path, list) else "", **value["kwargs"]}
    if "type" in value and isinstance(value.get("data"), OBJECT):
        return {**value["data"], "type": value["type"]}
    return value


def open_message(wrapped: Fields) -> list[Fields] | None:
    message = unwrapped(wrapped)
    if message is wrapped and not any(key in message for key in _OWN_KEYS):
        return None
    if message.get("type") in ("remove", "RemoveMessage"):
        return []
    extra = message.get("additional_kwargs")
    extra = extra if isinstance(extra, OBJECT) else {}
    calls = message.get("tool_calls") or []
    # The model made these calls too, with arguments that are not JSON.
    if isinstance(calls, list) and isinstance(invalid := message.get("invalid_tool_calls"), list):
        calls = calls + invalid
    response = message.get("response_metadata")
    opened = {key: value for key, value in message.items() if key not in _OWN_KEYS} | {
        "tool_calls": calls or extra.get("tool_calls"),
        "function_call": message.get("function_call") or extra.get("function_call"),
        "tool_call_id": message.get("tool_call_id") or extra.get("tool_call_id"),
        "status": None if message.get("status") == "success" else message.get("status"),
        "usage": first(message, "usage_metadata", "usage")
        or dig(response, "token_usage")
        or dig(response, "usage"),
    }
    return [opened]


def read_block(block: Fields, kind: str) -> list[Part] | None:
    if kind in _CALLS:
        return [read_call(block)]
    if kind == "server_tool_result" and "tool_call_id" in block:
        return [
            ResultPart(
                block.get("output"), block["tool_call_id"], None, failed_if(block.get("status") == "error")
            )
        ]
    return None
