"""Builders for spans in each convention, and a short way to say what a run came to."""

import json
from itertools import count

from agent_reach.ingest.json_stream import Record
from agent_reach.ingest.reading import start_reading

EPOCH = 1_750_000_000
_numbers = count(1)


def span(start, end, attributes=(), parent=None, trace=1, **fields):
    """A flat span. Times are seconds after EPOCH, and `parent` is another span."""
    return {
        "trace_id": f"{trace:032x}",
        "span_id": f"{next(_numbers):016x}",
        "parent_span_id": parent["span_id"] if parent else "f" * 16,
        "name": "span",
        "start_time_unix_nano": EPOCH * 10**9 + int(start * 1e9),
        "end_time_unix_nano": EPOCH * 10**9 + int(end * 1e9),
        "attributes": dict(attributes),
        **fields,
    }


def _parts(message):
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    calls = [
        {"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())
    ]
    return [{"type": "text", "content": message["content"]}] * bool(message["content"]) + calls


def genai(history, answer):
    def encoded(messages):
        return json.dumps([{"role": message["role"], "parts": _parts(message)} for message in messages])

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": encoded(history),
        "gen_ai.output.messages": encoded([answer]),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 3,
    }


def _indexed(messages, prefix, call_prefix, function):
    for index, message in enumerate(messages):
        at = prefix.format(index)
        yield from (
            (at + key, message[key]) for key in ("role", "content", "tool_call_id") if message.get(key)
        )
        for number, call in enumerate(message.get("tool_calls", ())):
            yield f"{at}tool_calls.{number}.{call_prefix}id", call["id"]
            for key, value in call["function"].items():
                yield f"{at}tool_calls.{number}.{call_prefix}{function}{key}", value


def openinference(history, answer):
    return {
        "openinference.span.kind": "LLM",
        **dict(_indexed(history, "llm.input_messages.{}.message.", "tool_call.", "function.")),
        **dict(_indexed([answer], "llm.output_messages.{}.message.", "tool_call.", "function.")),
        "llm.token_count.prompt": 10,
        "llm.token_count.completion": 3,
    }


def openllmetry(history, answer):
    return {
        "llm.request.type": "chat",
        **dict(_indexed(history, "gen_ai.prompt.{}.", "", "")),
        **dict(_indexed([answer], "gen_ai.completion.{}.", "", "")),
        "gen_ai.usage.prompt_tokens": "10",
        "gen_ai.usage.completion_tokens": "3",
    }


def tool(name, result=None, call_id=None, arguments=None):
    given = {"name": name, "call.id": call_id, "call.arguments": arguments, "call.result": result}
    known = {f"gen_ai.tool.{key}": value for key, value in given.items() if value is not None}
    return {"gen_ai.operation.name": "execute_tool", **known}


def traced(messages, convention=genai, *, tools=False, start=0, **fields):
    """A model span for each assistant message and, with `tools`, a tool span for each result."""
    spans, calls = [], {}
    for index, message in enumerate(messages):
        times = (start + index, start + index + 0.5)
        if message["role"] == "assistant":
            spans.append(span(*times, convention(messages[:index], message), **fields))
            calls |= {call["id"]: call["function"] for call in message.get("tool_calls", ())}
        elif message["role"] == "tool" and tools:
            asked = calls[message["tool_call_id"]]
            ran = tool(asked["name"], message["content"], message["tool_call_id"], asked["arguments"])
            spans.append(span(*times, ran, **fields))
    return spans


def as_otlp(spans):
    def encoded(one):
        if not isinstance(one, dict) or not isinstance(one.get("attributes"), dict):
            return one
        kinds = {str: "stringValue", int: "intValue"}
        pairs = [
            {"key": key, "value": {kinds[type(value)]: str(value)}}
            for key, value in one["attributes"].items()
        ]
        return {key.replace("_i", "I").replace("_s", "S"): value for key, value in one.items()} | {
            "attributes": pairs
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": list(map(encoded, spans))}]}]}


def read(records, rules=None):
    """The runs and labels in some records, none of which may be rejected."""
    reading = start_reading(rules)
    items = list(reading.records([Record(line, record) for line, record in enumerate(records, 1)], "test"))
    assert reading.rejections == []
    return items


def story(run):
    """Each event but the instructions, as its role and its calls or text."""
    return [
        (event.role, [(call.name, call.arguments) for call in event.calls] or event.content)
        for event in run.events
        if event.role != "system"
    ]


def story_of(messages):
    return story(*read([{"messages": messages}]))


def tokens(run):
    return sum((event.input_tokens or 0) + (event.output_tokens or 0) for event in run.events)
