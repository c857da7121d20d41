"""AutoGen's messages: AgentChat's, those of a model's context, and the grouped results of 0.2 and AG2."""

from __future__ import annotations

from typing import Any

from agent_reach.messages.parts import OBJECT, Fields
from agent_reach.values import dig

_SPOKEN = ("TextMessage", "MultiModalMessage", "StructuredMessage", "AssistantMessage")
_RESULTS = ("ToolCallExecutionEvent", "ToolCallResultMessage", "FunctionExecutionResultMessage")
_REQUESTS = ("ToolCallRequestEvent", "ToolCallMessage")
# The framework writes these itself, so they are no decisions.
_NOTES = ("StopMessage", "HandoffMessage", "MemoryQueryEvent", "SelectSpeakerEvent", "SelectorEvent")
# A summary repeats the results before it, and a chunk the message after it.
_LEFT_OUT = (
    "ToolCallSummaryMessage",
    "ModelClientStreamingChunkEvent",
    "ThoughtEvent",
    "UserInputRequestedEvent",
)
_PEOPLE = ("user", "user_proxy", "userproxy", "userproxyagent", "human")
_CODE_TOOL = "execute_code"


def open_message(message: Fields) -> list[Fields] | None:
    if isinstance(grouped := message.get("tool_responses"), list) and grouped:
        return [{"role": "tool", **each} for each in grouped if isinstance(each, OBJECT)]
    kind, content = str(message.get("type")).partition("[")[0], message.get("content")
    if kind in _RESULTS and isinstance(content, list):
        return [_result(each, message) for each in content]
    if "source" not in message or "role" in message:
        return None
    said = {"content": content, "time": message.get("created_at"), "usage": message.get("models_usage")}
    decision = said | {"role": "assistant", "name": message["source"]}
    is_person = str(message["source"]).lower() in _PEOPLE
    if kind == "UserMessage" or (is_person and kind in (*_SPOKEN, "HandoffMessage")):
        return [said | {"role": "user", "content": _with_images(content)}]
    if kind in _REQUESTS or (kind == "AssistantMessage" and isinstance(content, list)):
        return [decision | {"content": None, "tool_calls": content}]
    if kind in _SPOKEN:
        return [decision | {"content": _with_images(content)}]
    if kind == "CodeGenerationEvent":
        blocks = message.get("code_blocks")
        code = "\n".join(str(dig(each, "code")) for each in blocks) if isinstance(blocks, list) else None
        return [
            decision | {"tool_calls": [{"name": _CODE_TOOL, "arguments": {"code": code}}] if code else None}
        ]
    if kind == "CodeExecutionEvent":
        ran = message.get("result")
        return [said | {"role": "tool", "content": dig(ran, "output"), "exit_code": dig(ran, "exit_code")}]
    if kind in _NOTES:
        return [said | {"role": "system", "content": content if isinstance(content, str) else str(content)}]
    return [] if kind in _LEFT_OUT else None


def _result(result: Any, message: Fields) -> Fields:
    return {
        "role": "tool",
        "content": dig(result, "content"),
        "tool_call_id": dig(result, "call_id"),
        "name": dig(result, "name"),
        "is_error": dig(result, "is_error"),
        "time": message.get("created_at"),
    }


def _with_images(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    return [{"type": "image", **each} if dig(each, "data") else each for each in content]
