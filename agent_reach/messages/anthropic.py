"""Anthropic's content blocks, with the tools that its servers run."""

from __future__ import annotations

from typing import Any

from agent_reach.messages.parts import OBJECT, Fields, Part, ResultPart, failed_if, first, read_call
from agent_reach.model import Status
from agent_reach.values import as_number

_BOOKKEEPING = frozenset("container_upload fallback mcp_tool_listing tool_addition tool_removal".split())
_OUT_OF_TIME = "execution_time_exceeded"


def read_block(block: Fields, kind: str) -> list[Part] | None:
    if kind.endswith("tool_use"):
        return [read_call(block)]
    if kind.endswith("tool_result"):
        content, status = block.get("content"), None
        if kind not in ("tool_result", "mcp_tool_result"):
            content, status = _server_result(content)
        failed = block.get("is_error") or block.get("isError") or block.get("status") == "error"
        call_id = first(block, "tool_use_id", "tool_call_id", "id")
        return [ResultPart(content, call_id, block.get("name"), status or failed_if(failed))]
    if kind == "tool_reference":
        return [str(block.get("tool_name"))]
    return [] if kind in _BOOKKEEPING else None


def _server_result(content: Any) -> tuple[Any, Status | None]:
    if isinstance(content, list):
        return list(map(_readable, content)), None
    if not isinstance(content, OBJECT):
        return content, None
    if str(content.get("type")).endswith("_error"):
        said = ": ".join(str(content[key]) for key in ("error_code", "error_message") if content.get(key))
        return said, "timeout" if content.get("error_code") == _OUT_OF_TIME else "error"
    if "return_code" in content:
        printed = "\n".join(str(content[key]) for key in ("stdout", "stderr") if content.get(key))
        return printed, "error" if as_number(content["return_code"]) else "ok"
    return _readable(content), None


def _readable(found: Any) -> Any:
    """Search results carry pages of ciphertext that only the model can use."""
    if not isinstance(found, OBJECT):
        return found
    return {key: value for key, value in found.items() if not key.startswith("encrypted_")}
