"""What Inspect adds to the chat shape: typed errors on results, and server tools as one block."""

from __future__ import annotations

from agent_reach.messages.parts import Fields, Part, ResultPart, failed_if, read_call
from agent_reach.values import dig


def open_message(message: Fields) -> list[Fields] | None:
    if message.get("role") != "tool" or not isinstance(message.get("function"), str):
        return None
    opened = {**message, "name": message["function"], "function": None}
    if said := dig(message, "error", "message"):
        status = "timeout" if dig(message, "error", "type") == "timeout" else "error"
        opened |= {"content": message.get("content") or said, "status": status}
    return [opened]


def read_block(block: Fields, kind: str) -> list[Part] | None:
    if kind == "tool_use" and "tool_type" in block:
        call, error = read_call(block, str(block["tool_type"])), block.get("error")
        return [call, ResultPart(error or block.get("result"), call.id, call.name, failed_if(error))]
    return [] if kind == "data" and "data" in block and block.keys() <= {"type", "data", "internal"} else None
