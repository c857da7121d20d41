"""One run, written in each provider's shape, reads back as the same decisions, calls and errors."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from agent_reach.errors import InputError
from agent_reach.ingest.spans.content import read_request
from agent_reach.messages import read_messages, read_text, read_usage
from agent_reach.messages.unread import counting_unread
from agent_reach.model import pair_results

# Each writer takes a decision's text and its calls, as (id, tool, arguments, result, failed), and gives messages.


def chat(text, calls):
    made = [{"id": i, "function": {"name": n, "arguments": json.dumps(a)}} for i, n, a, _, _ in calls]
    answers = [{"role": "tool", "tool_call_id": i, "content": r, "is_error": f} for i, _, _, r, f in calls]
    return [{"role": "assistant", "content": text, "tool_calls": made}, *answers]


def responses(text, calls):
    return [
        {"type": "reasoning", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]},
        *(
            {"type": "function_call", "call_id": i, "name": n, "arguments": json.dumps(a)}
            for i, n, a, _, _ in calls
        ),
        *(
            {
                "type": "function_call_output",
                "call_id": i,
                "output": r,
                "status": "failed" if f else "completed",
            }
            for i, _, _, r, f in calls
        ),
    ]


def in_parts(roles, key, text_part, call_part, result_part):
    def write(text, calls):
        said = {"role": roles[0], key: [text_part(text), *(call_part(*call[:3]) for call in calls)]}
        answers = {"role": roles[1], key: [result_part(i, n, r, f) for i, n, _, r, f in calls]}
        return [said, answers] if calls else [said]

    return write


anthropic = in_parts(
    ("assistant", "user"),
    "content",
    lambda text: {"type": "text", "text": text},
    lambda i, n, a: {"type": "tool_use", "id": i, "name": n, "input": a},
    lambda i, n, r, f: {"type": "tool_result", "tool_use_id": i, "content": r, "is_error": f},
)
gemini = in_parts(
    ("model", "user"),
    "parts",
    lambda text: {"text": text, "thoughtSignature": "x"},
    lambda i, n, a: {"functionCall": {"name": n, "args": a}},
    lambda i, n, r, f: {"functionResponse": {"name": n, "response": {"error" if f else "output": r}}},
)
gemini_sdk = in_parts(
    ("model", "user"),
    "parts",
    lambda text: {"text": text, "function_call": None, "inline_data": None},
    lambda i, n, a: {"text": None, "function_call": {"id": i, "name": n, "args": a}},
    lambda i, n, r, f: {
        "function_response": {"id": i, "name": n, "response": {"error" if f else "result": r}}
    },
)
bedrock = in_parts(
    ("assistant", "user"),
    "content",
    lambda text: {"text": text},
    lambda i, n, a: {"toolUse": {"toolUseId": i, "name": n, "input": a}},
    lambda i, n, r, f: {
        "toolResult": {"toolUseId": i, "content": [{"text": r}], "status": "error" if f else "success"}
    },
)
vercel = in_parts(
    ("assistant", "tool"),
    "content",
    lambda text: {"type": "text", "text": text},
    lambda i, n, a: {"type": "tool-call", "toolCallId": i, "toolName": n, "input": a},
    lambda i, n, r, f: {
        "type": "tool-result",
        "toolCallId": i,
        "output": {"type": "error-text" if f else "text", "value": r},
    },
)
otel = in_parts(
    ("assistant", "tool"),
    "parts",
    lambda text: {"type": "text", "content": text},
    lambda i, n, a: {"type": "tool_call", "id": i, "name": n, "arguments": a},
    lambda i, n, r, f: {"type": "tool_call_response", "id": i, "response": r, "is_error": f},
)


def vercel_ui(text, calls):
    def ended(result, failed):
        return (
            {"state": "output-error", "errorText": result}
            if failed
            else {"state": "output-available", "output": result}
        )

    tools = [{"type": f"tool-{n}", "toolCallId": i, "input": a, **ended(r, f)} for i, n, a, r, f in calls]
    return [{"role": "assistant", "parts": [{"type": "step-start"}, {"type": "text", "text": text}, *tools]}]


def pydantic_ai(text, calls):
    made = [
        {"part_kind": "tool-call", "tool_call_id": i, "tool_name": n, "args": json.dumps(a)}
        for i, n, a, _, _ in calls
    ]
    answers = [
        {"part_kind": "retry-prompt" if f else "tool-return", "tool_call_id": i, "tool_name": n, "content": r}
        for i, n, _, r, f in calls
    ]
    return [
        {"kind": "response", "parts": [{"part_kind": "text", "content": text}, *made]},
        {"kind": "request", "parts": answers},
    ]


def autogen(text, calls):
    if not calls:
        return [{"type": "TextMessage", "source": "agent", "content": text}]
    made = [{"id": i, "name": n, "arguments": json.dumps(a)} for i, n, a, _, _ in calls]
    answers = [{"call_id": i, "name": n, "content": r, "is_error": f} for i, n, _, r, f in calls]
    return [
        {"type": "ThoughtEvent", "source": "agent", "content": text},
        {"type": "ToolCallRequestEvent", "source": "agent", "content": made},
        {"type": "ToolCallExecutionEvent", "source": "agent", "content": answers},
    ]


def smolagents(text, calls):
    made = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a, _, _ in calls]
    said = [("assistant", text), *[("tool-call", f"Calling tools:\n{made}")] * bool(calls)]
    said += [
        ("tool-response", f"Call id: {i}\n{'Error' if f else 'Observation'}:\n{r}") for i, _, _, r, f in calls
    ]
    return [{"role": role, "content": [{"type": "text", "text": words}]} for role, words in said]


def inspect_ai(text, calls):
    made = [{"id": i, "function": n, "arguments": a, "type": "function"} for i, n, a, _, _ in calls]

    def ended(result, failed):
        return (
            {"content": "", "error": {"type": "unknown", "message": result}}
            if failed
            else {"content": result}
        )

    answers = [{"role": "tool", "tool_call_id": i, "function": n, **ended(r, f)} for i, n, _, r, f in calls]
    return [{"role": "assistant", "content": text, "tool_calls": made, "source": "generate"}, *answers]


def langchain(serialise):
    def write(text, calls):
        made = AIMessage(text, tool_calls=[{"id": i, "name": n, "args": a} for i, n, a, _, _ in calls])
        answers = [
            ToolMessage(r, tool_call_id=i, status="error" if f else "success") for i, _, _, r, f in calls
        ]
        return serialise([made, *answers])

    return write


WRITERS = {
    **{
        each.__name__: each
        for each in (chat, responses, vercel_ui, pydantic_ai, autogen, smolagents, inspect_ai)
    },
    **{"anthropic": anthropic, "gemini": gemini, "gemini_sdk": gemini_sdk, "bedrock": bedrock},
    **{"vercel": vercel, "otel": otel, "dumpd": langchain(dumpd), "to_dict": langchain(messages_to_dict)},
    "model_dump": langchain(lambda messages: [each.model_dump() for each in messages]),
}
words = st.text("abc 订单é\n'\"", min_size=1, max_size=8).map("a{}z".format)
arguments = st.dictionaries(st.sampled_from(["id", "text", "type"]), words | st.integers(-9, 9), max_size=2)
call = st.tuples(st.sampled_from(["find", "refund"]), arguments, words, st.booleans())
runs = st.lists(st.tuples(words, st.lists(call, max_size=3)), min_size=1, max_size=4)


def steps(events):
    answers = {place: events[index] for index, place in pair_results(events).items()}
    return [
        [
            (call.name, call.arguments, answers[index, n].content, answers[index, n].status == "error")
            for n, call in enumerate(event.calls)
        ]
        or event.content
        for index, event in enumerate(events)
        if event.role == "assistant"
    ]


@given(runs)
def test_a_run_reads_back_alike_from_each_providers_shape_in_files_and_in_spans(run):
    expected = [calls or text for text, calls in run]
    for name, write in WRITERS.items():
        messages = [{"role": "user", "content": "Go"}]
        for number, (text, calls) in enumerate(run):
            messages += write(text, [(f"c{number}{n}", *each) for n, each in enumerate(calls)])
        messages = json.loads(json.dumps(messages))
        with counting_unread() as unread:
            assert steps(read_messages(messages)) == expected, name
            assert steps(read_request(messages)) == expected, name
        assert not unread, name


def test_sharegpt_calls_are_turns_of_their_own_or_tags():
    turns = [
        {
            "from": "gpt",
            "value": 'Looking.\n<tool_call>\n{"name": "find", "arguments": {"id": 1}}\n</tool_call>',
        },
        {"from": "tool", "value": '<tool_response>\n{"name": "find", "content": "Oslo"}\n</tool_response>'},
        {"from": "function_call", "value": '[{"name": "refund", "arguments": {}}]'},
        {"from": "observation", "value": "Sent"},
    ]
    assert steps(read_messages(turns)) == [
        [("find", {"id": 1}, "Oslo", False)],
        [("refund", {}, "Sent", False)],
    ]


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (
            {
                "input_tokens": 4,
                "cache_read_input_tokens": 90,
                "cache_creation_input_tokens": 6,
                "output_tokens": 10,
            },
            (100, 10),
        ),
        ({"prompt_tokens": 100, "cache_read_input_tokens": 90, "completion_tokens": 10}, (100, 10)),
        (
            {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 90}, "output_tokens": 10},
            (100, 10),
        ),
        (
            {"input_tokens": 4, "cache_read_input_tokens": 96, "output_tokens": 10, "total_tokens": 14},
            (100, 10),
        ),
        (
            {"inputTokens": 4, "cacheReadInputTokens": 90, "cacheWriteInputTokens": 6, "outputTokens": 10},
            (100, 10),
        ),
        (
            {
                "promptTokenCount": 100,
                "cachedContentTokenCount": 90,
                "candidatesTokenCount": 4,
                "thoughtsTokenCount": 6,
            },
            (100, 10),
        ),
        ({"input": 10, "input_cached_tokens": 90, "output": 4, "output_reasoning_tokens": 6}, (100, 10)),
        ({"input": 100, "cached": 90, "output": 4, "thoughts": 6, "tool": 0, "total": 110}, (100, 10)),
        (
            {"input_tokens": 10, "input_tokens_cache_read": 90, "output_tokens": 10, "total_tokens": 110},
            (100, 10),
        ),
        ({"output_tokens": 10}, (None, 10)),
        ("lots", (None, None)),
    ],
)
def test_tokens_hold_cache_reads_cache_writes_and_reasoning_once(usage, tokens):
    assert read_usage(usage) == tokens


def test_responses_that_only_share_an_id_stay_apart():
    turn = [message | {"id": "same"} for message in chat("Looking.", [("c", "find", {}, "No", False)])]
    assert len(steps(read_messages(turn * 3))) == 3


@pytest.mark.parametrize(
    "data",
    [
        [{"type": "file", "url": "https://a.example/b.py", "size": 3}],
        [{"type": "phone_call", "id": 7}],
        [{"text": "A post", "likes": 3}],
        {"text": "A post"},
    ],
)
def test_a_tools_own_data_is_not_taken_for_blocks(data):
    [result] = read_messages([{"role": "tool", "content": data}])
    assert json.loads(result.content) == data == json.loads(read_text(data))


def test_what_is_not_understood_is_counted_and_kept():
    messages = [
        {"role": "critic", "content": "Too slow."},
        {
            "role": "assistant",
            "content": [{"type": "hologram", "of": "a cat"}],
            "mood": "glad",
            "blank": None,
        },
    ]
    with counting_unread() as unread:
        background, decision = read_messages(messages)
    assert unread == {("role", "critic"): 1, ("block", "hologram"): 1, ("key", "mood"): 1}
    assert (background.role, background.content) == ("system", "Too slow.") and "a cat" in decision.content
    with pytest.raises(InputError, match="critic"):
        read_messages(messages)


def test_a_langchain_user_message_is_the_users():
    assert read_messages(dumpd([HumanMessage("Hi")]))[0].role == "user"


KEYS = (
    "role type content parts text kind part_kind source from value tool_calls function output data kwargs lc id "
    "functionCall functionResponse response toolUse toolResult toolCallId state outcome usage choices candidates"
).split()
WORDS = (
    "user assistant tool tool_use tool_result tool-result function_call shell_call_output request response "
    "tool-call tool-response TextMessage ToolCallExecutionEvent gpt ai text web_search_tool_result retry-prompt"
).split()
jumble = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
)


@given(st.lists(st.dictionaries(st.sampled_from(KEYS[:12]), jumble, max_size=5), max_size=3))
def test_any_jumble_of_keys_is_read_or_refused_with_a_cause(messages):
    try:
        with counting_unread():
            events = read_messages(messages)
    except InputError as error:
        assert str(error)
    else:
        assert all(event.content is None or isinstance(event.content, str) for event in events)
