"""Messages in the OpenAI Chat, OpenAI Responses and Anthropic shapes, read as events."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from agent_reach.errors import InputError
from agent_reach.model import Event, Role, Status, ToolCall
from agent_reach.values import as_count, as_name, as_number, as_time, json_in_text

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "agent": "assistant",
    "tool": "tool",
    "function": "tool",
}
_STATUSES: dict[str, Status] = {
    "ok": "ok",
    "success": "ok",
    "empty": "empty",
    "error": "error",
    "failed": "error",
    "failure": "error",
    "timeout": "timeout",
    "timed_out": "timeout",
}
_MEDIA = ("image", "audio", "video", "file", "document", "screenshot")
_OBJECT = (dict, Mapping)  # dict first, as the test for Mapping is slow.
_DETAILS = frozenset({"usage", "metadata", "instance", "recipient", "time", "timestamp", "duration", "cost"})
_PLAIN = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})
_THOUGHTS = frozenset({"thinking", "redacted_thinking", "reasoning"})
_CALL_BLOCKS = frozenset({"tool_use", "server_tool_use", "mcp_tool_use", "tool_call"})


def read_messages(messages: Iterable[Any]) -> tuple[Event, ...]:
    """The events in a list of messages. The three shapes may be mixed."""
    events: list[Event] = []
    for number, message in enumerate(messages, 1):
        if not isinstance(message, _OBJECT):
            raise InputError(f"message {number} is {type(message).__name__}, not an object")
        if plain := _plain_event(message):
            events.append(plain)
            continue
        kind = str(message.get("type") or "")
        role = _ROLES.get(str(message.get("role") or kind).strip().lower())
        if role is not None:
            events.extend(_message_events(message, role))
        elif kind.endswith("_output"):
            call_id = as_name(message.get("call_id") or message.get("id"))
            events.append(_result(message, message.get("output"), call_id))
        elif kind.endswith("_call"):
            _add_call_item(events, message, kind)
        elif message.get("role") or not kind:
            raise InputError(f"message {number} has no known role: {str(message.get('role'))[:40]!r}")
    return tuple(events)


def read_text(content: Any) -> str | None:
    """The text of a message's content. Media becomes a digest, and structured data becomes JSON."""
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, float) and content != content:  # A data frame's spelling of null.
        return None
    if _is_block(content):
        return _block_text(content)
    if isinstance(content, list) and any(map(_is_block, content)):
        return "\n".join(filter(None, map(read_text, content))) or None
    return json.dumps(content, ensure_ascii=False, default=str)


def media_digest(kind: str, data: str) -> str:
    digest = hashlib.sha256(data.encode(errors="replace")).hexdigest()[:16]
    return f"[{kind} sha256:{digest}]"


def _plain_event(message: Mapping[str, Any]) -> Event | None:
    """A short cut for the commonest messages, which hold only text, calls or a result."""
    role, content = message.get("role"), message.get("content")
    if not (content is None or isinstance(content, str)) or not _PLAIN.issuperset(message):
        return None
    name, calls, call_id = (
        as_name(message.get("name")),
        message.get("tool_calls"),
        message.get("tool_call_id"),
    )
    if role == "tool":
        return Event("tool", content, call_id=as_name(call_id or None), tool=name)
    if role == "assistant" and isinstance(calls, list):
        return Event("assistant", content, tuple(map(_call, calls)), agent=name)
    return None


def _is_block(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, Mapping) else None
    if not isinstance(kind, str):
        return False
    if kind.endswith("text") or kind == "refusal":
        return "text" in value or "refusal" in value
    if kind in _THOUGHTS or kind in _CALL_BLOCKS or kind.endswith("tool_result"):
        return True
    payloads = (kind, "source", "data", "image_url", "file_data", "file_id", "file_url")
    return any(word in kind for word in _MEDIA) and any(key in value for key in payloads)


def _block_text(block: Mapping[str, Any]) -> str | None:
    kind = block["type"]
    medium = next((word for word in _MEDIA if word in kind), None)
    if medium:
        return media_digest(medium, json.dumps(block, sort_keys=True, default=str))
    return None if kind in _THOUGHTS else read_text(block.get("text", block.get("refusal")))


def _message_events(message: Mapping[str, Any], role: Role) -> Iterator[Event]:
    content = message.get("content")
    if role == "tool":
        yield _result(message, content, as_name(message.get("tool_call_id") or message.get("id")))
        return
    blocks = [block for block in content if _is_block(block)] if isinstance(content, list) else []
    results = [
        _result(block, block.get("content"), as_name(block.get("tool_use_id")))
        for block in blocks
        if block["type"].endswith("tool_result")
    ]
    text = read_text(content) if content != [] else None
    if text is None:
        text = read_text(message.get("refusal"))
    if role == "assistant":
        yield _event(message, role, text, calls=_calls(message, blocks), agent=as_name(message.get("name")))
        yield from results
    else:
        yield from results
        if text is not None or not results:
            yield _event(message, role, text, agent=as_name(message.get("name")))


def _calls(message: Mapping[str, Any], blocks: list[Mapping[str, Any]]) -> tuple[ToolCall, ...]:
    listed = json_in_text(message.get("tool_calls") or message.get("function_call"))
    if isinstance(listed, list):
        return tuple(map(_call, listed))
    if isinstance(listed, Mapping):
        listed = [listed]
    elif listed and isinstance(listed, str):
        raise InputError("`tool_calls` must be a list")
    else:
        listed = [block for block in blocks if block["type"] in _CALL_BLOCKS]
    return tuple(map(_call, listed))


def _call(call: Any, default_name: str | None = None) -> ToolCall:
    if not isinstance(call, _OBJECT):
        raise InputError(f"a tool call is {type(call).__name__}, not an object")
    inner = call.get("function") or call.get("custom")
    body = inner if isinstance(inner, _OBJECT) else call
    name = as_name(body.get("name")) or default_name or "unnamed"
    arguments = body.get("arguments")
    if arguments is None:
        arguments = next((body[key] for key in ("input", "args", "action") if key in body), None)
    return ToolCall(name, json_in_text(arguments), as_name(call.get("call_id") or call.get("id")))


def _add_call_item(events: list[Event], item: Mapping[str, Any], kind: str) -> None:
    """Responses lists each call as its own item, so calls join the decision that they directly follow."""
    call = _call(item, kind.removesuffix("_call"))
    if events and events[-1].role == "assistant":
        events[-1] = replace(events[-1], calls=(*events[-1].calls, call))
    else:
        events.append(Event("assistant", calls=(call,)))
    if "call_id" not in item and kind != "function_call":  # A hosted tool carries its own result.
        output = next((item[key] for key in ("error", "output", "results", "outputs") if item.get(key)), None)
        events.append(_result(item, output, call.id))


def _result(message: Mapping[str, Any], content: Any, call_id: str | None) -> Event:
    text = read_text(content)
    status = _STATUSES.get(str(message.get("status")).lower())
    error = message.get("is_error") or message.get("isError") or message.get("error")
    exit_code = as_number(message.get("exit_code", message.get("returncode")))
    if status is None and ((error and error == error) or exit_code):
        status = "error"
        text = text or (None if isinstance(error, bool) else read_text(error))
    elif status is None and exit_code == 0:
        status = "ok"
    tool, agent = as_name(message.get("name")), as_name(message.get("agent"))
    return _event(message, "tool", text, call_id=call_id, tool=tool, status=status, agent=agent)


def _event(message: Mapping[str, Any], role: Role, text: str | None, **fields: Any) -> Event:
    if _DETAILS.isdisjoint(message):
        return Event(role, text, **fields)
    usage, metadata = message.get("usage"), message.get("metadata")
    if isinstance(usage, Mapping):
        fields["input_tokens"] = as_count(usage.get("input_tokens", usage.get("prompt_tokens")))
        fields["output_tokens"] = as_count(usage.get("output_tokens", usage.get("completion_tokens")))
    return Event(
        role,
        text,
        instance=as_name(message.get("instance")),
        recipient=as_name(message.get("recipient")),
        time=as_time(message.get("time", message.get("timestamp"))),
        duration=as_number(message.get("duration")),
        cost=as_number(message.get("cost")),
        metadata=metadata if metadata and isinstance(metadata, Mapping) else None,
        **fields,
    )
