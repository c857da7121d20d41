"""Finds the messages in a model's request or response, in whatever shape an instrumentor recorded it."""

from __future__ import annotations

import json
import marshal
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agent_reach.ingest.spans.fields import first, listed, loose
from agent_reach.ingest.spans.memo import remembered
from agent_reach.messages import read_messages, read_text
from agent_reach.model import FAILED_STATUSES, Event, Role
from agent_reach.values import dig, json_in_text

HIDDEN = ("__REDACTED__", "<redacted>")
"""What instrumentors put in place of content that they were told to hide."""
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "ipython"), "tool"),
}
_CLASS_NAME = re.compile(r"^messagerole\.|message(?:chunk)?$")
_ALTERNATIVES = ("choices", "generations", "candidates")
_HOLDERS = ("messages", "contents", "message", "output", "input", "prompt", "prompts", "completion")
_CUT_OFF_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"')
_CALLS = frozenset(
    {"tool_call", "tool-call", "tool_use", "server_tool_call", "server_tool_use", "mcp_tool_use"}
)
_RESULTS = ("tool_call_response", "tool-result", "tool_result")
_THOUGHTS = ("reasoning", "thinking")


def read_request(value: Any) -> tuple[Event, ...]:
    return _events(value, "user")


def read_response(value: Any) -> tuple[Event, ...]:
    """One decision, however many pieces it came in, and the results of any tools that the provider ran."""
    return as_decision(_events(value, "assistant"))


def as_decision(events: tuple[Event, ...]) -> tuple[Event, ...]:
    said = [event for event in events if event.role == "assistant"]
    text = "\n".join(event.content for event in said if event.content) or None
    calls = tuple(call for event in said for call in event.calls)
    if not text and not calls:
        return ()
    return (Event("assistant", text, calls), *(event for event in events if event.role == "tool"))


def read_result(value: Any) -> Event:
    """What a tool returned, out of the wrappers that LangChain and MCP put round it."""
    body = json_in_text(value)
    if isinstance(body, dict) and body.keys() == {"output"}:
        value = body = body["output"]
    if isinstance(body, dict):
        body = _unwrapped(body)
        if "content" in body and not body.keys().isdisjoint(("tool_call_id", "isError", "is_error")):
            return _bare(read_messages([{**body, "role": "tool"}])[0])
    return Event("tool", read_text(value))


def response_usage(response: Any) -> tuple[Any, Any]:
    """The input and output tokens in the body of a provider's response, or of LangChain's."""
    generation = dig(response, "generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    usage = loose(
        dig(generation, "message", "kwargs", "usage_metadata")
        or dig(response, "llm_output", "token_usage")
        or dig(response, "usage_metadata")
        or dig(response, "usage")
    )
    return (
        first(usage, "prompttokens", "inputtokens", "prompttokencount"),
        first(usage, "completiontokens", "outputtokens", "candidatestokencount"),
    )


def _events(value: Any, role: Role) -> tuple[Event, ...]:
    value = json_in_text(value)
    if isinstance(value, str) and _CUT_OFF_JSON.match(value) and not value.rstrip().endswith(("}", "]")):
        return ()  # Cut at the limit on an attribute's length.
    events: list[Event] = []
    for item in _messages(value, role):
        if isinstance(item, Event):
            events.append(item)
            continue
        # Responses lists each call as an item of its own, which joins the decision that it follows.
        before = events.pop() if events and events[-1].role == "assistant" and "role" not in item else None
        read = list(map(_bare, read_messages([item])))
        if before and read and read[0].calls:
            read[0] = replace(before, calls=before.calls + read[0].calls)
        elif before:
            events.append(before)
        events += read
    return tuple(events)


def _read_message(packed: bytes) -> tuple[Event, ...]:
    return tuple(map(_bare, read_messages(_message(*marshal.loads(packed)))))


def _known_message(message: dict[str, Any], role: str) -> tuple[Event, ...]:
    """Of all ways to make a key of a JSON value, marshal is by far the fastest. Version 2 has no back-references."""
    return _remembered_message(marshal.dumps((message, role), 2))


_remembered_message = remembered(_read_message, key=bytes, size=len)


def _bare(event: Event) -> Event:
    """Frameworks call a result a success whenever the tool returned, so only a failure is believed."""
    if event.status and event.status not in FAILED_STATUSES:
        event = replace(event, status=None)
    if event.content in HIDDEN:
        event = replace(event, content=None)
    extras = (event.metadata, event.time, event.duration, event.cost, event.instance, event.recipient)
    if extras != (None,) * 6 or event.input_tokens is not None or event.output_tokens is not None:
        return Event(
            event.role, event.content, event.calls, event.call_id, event.tool, event.status, event.agent
        )
    return event


def _messages(value: Any, role: str) -> Iterator[Event | dict[str, Any]]:
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
            yield from _known_message({"content": value[1]}, _ROLES[value[0]])
        elif value and all(map(_is_part, value)):
            yield from _known_message({"content": value}, role)
        else:
            for item in value:
                named = item.get("role") if isinstance(item, dict) else None
                if named in ("user", "assistant", "system", "tool"):
                    yield from _known_message(item, named)
                else:
                    yield from _messages(item, role)
    elif isinstance(value, dict):
        yield from _object(_unwrapped(value), role)
    elif value is not None and value != "" and value not in HIDDEN:
        yield from _known_message({"content": value}, role)


def _is_part(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, dict) and "role" not in value else None
    return isinstance(kind, str) and (kind in _CALLS or kind in ("text", "thinking"))


def _unwrapped(value: dict[str, Any]) -> dict[str, Any]:
    """LangChain serialises a message as a call to its constructor, or as its type and its data."""
    if "lc" in value and isinstance(value.get("kwargs"), dict):
        return {"type": (listed(value.get("id")) or [""])[-1], **value["kwargs"]}
    if "type" in value and isinstance(value.get("data"), dict):
        return {**value["data"], "type": value["type"]}
    return value


def _object(value: dict[str, Any], role: str) -> Iterator[Event | dict[str, Any]]:
    kind = str(value.get("type") or "")
    named = str(value.get("role") or kind).lower()
    if known := _ROLES.get(named) or _ROLES.get(_CLASS_NAME.sub("", named)):
        if known == "tool" and "function" in value:  # A bare call, or a schema.
            if role == "assistant":
                yield {"role": role, "tool_calls": [value]}
        else:
            yield from _known_message(value, known)
    elif kind.endswith(("_call", "_call_output")):
        yield value
    elif kind in _THOUGHTS:
        return
    elif value.get("role"):
        yield from _known_message(value, role)
    elif alternatives := listed(first(value, *_ALTERNATIVES)):
        chosen = alternatives[0]
        yield from _messages(chosen[:1] if isinstance(chosen, list) else chosen, role)
    elif holder := next((key for key in _HOLDERS if value.get(key)), None):
        if role == "user":
            config = loose(value.get("config")) | loose(value)
            yield from _messages(first(config, "system", "instructions", "systeminstruction"), "system")
        yield from _messages(json_in_text(value[holder]), role)
    elif dig(value, "content", "parts"):
        yield from _messages(value["content"], role)
    elif not loose(value).keys().isdisjoint(("content", "parts", "text", "toolcalls")):
        yield from _known_message(value, role)
    elif value and value.keys().isdisjoint(("model", "usage", *_HOLDERS, *_ALTERNATIVES)):
        yield {"role": role, "content": json.dumps(value, ensure_ascii=False)}


def _message(message: dict[str, Any], role: str) -> Iterator[dict[str, Any]]:
    content = first(message, "parts", "content", "blocks", "text")
    extra = message.get("additional_kwargs")
    extra = extra if isinstance(extra, dict) else {}
    call_id = first(message, "tool_call_id", "toolCallId") or extra.get("tool_call_id")
    given = message.get("tool_calls") or message.get("toolCalls") or extra.get("tool_calls")
    calls = [_call(call) for call in listed(given) if isinstance(call, dict)]
    if isinstance(legacy := message.get("function_call") or extra.get("function_call"), dict):
        calls = calls or [_call(legacy)]
    results: list[dict[str, Any]] = []
    if isinstance(content, list) and (
        role != "tool" or "parts" in message or any(map(_part_result, content))
    ):
        content, found, results = _parts(content)
        calls = calls or found
    if role == "assistant":
        yield {"role": role, "content": content, "tool_calls": calls, "name": message.get("name")}
        yield from results
        return
    yield from results
    if role == "tool" or call_id:
        if not results:
            yield {**message, "role": "tool", "content": content, "tool_call_id": call_id}
    elif content is not None or not results:
        yield {"role": role, "content": content, "name": message.get("name")}


def _parts(parts: list[Any]) -> tuple[str | None, list[dict[str, Any]], list[dict[str, Any]]]:
    """The text, calls and results among the parts of one message."""
    texts, calls, results = [], [], []
    for part in parts:
        if not isinstance(part, dict):
            texts.append(read_text(part))
        elif (
            kind := str(part.get("type") or part.get("block_type") or "")
        ) in _CALLS or kind == "function_call":
            calls.append(_call(part))
        elif kind == "text":
            texts.append(read_text(first(part, "content", "text")))
        elif result := _part_result(part):
            results.append(result)
        elif isinstance(call := first(part, "function_call", "functionCall", "toolUse"), dict):
            calls.append(_call(call))
        elif not kind.endswith(_THOUGHTS) and not part.get("thought"):
            texts.append(read_text(first(part, "text", "refusal")) or (f"[{kind}]" if kind else None))
    return "\n".join(filter(None, texts)) or None, calls, results


def _call(call: dict[str, Any]) -> dict[str, Any]:
    body = first(call, "function", "custom")
    body = body if isinstance(body, dict) else call
    arguments = first(body, "arguments", "args", "input")
    return {
        "id": first(call, "call_id", "toolCallId", "toolUseId", "tool_call_id", "id"),
        "name": first(body, "name", "toolName", "tool_name"),
        "arguments": None if arguments in HIDDEN else arguments,
    }


def _part_result(part: Any) -> dict[str, Any] | None:
    if not isinstance(part, dict):
        return None
    if not str(part.get("type")).endswith(_RESULTS):
        part = first(part, "function_response", "functionResponse", "toolResult")
        if not isinstance(part, dict):
            return None
    content = next((part[key] for key in ("response", "result", "output", "content") if key in part), None)
    failed = part.get("is_error") or part.get("isError") or part.get("status") == "error"
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        failed, content = failed or str(content["type"]).startswith("error"), content["value"]
    result = read_result(content)
    return {
        "role": "tool",
        "tool_call_id": first(part, "tool_use_id", "toolCallId", "toolUseId", "id"),
        "name": first(part, "name", "toolName"),
        "content": result.content,
        "status": "error" if failed else result.status,
    }
