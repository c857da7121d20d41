import json

import pytest
from chats import chat, reply, user
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.chat import run_from_chat, run_to_chat
from agent_reach.errors import InputError
from agent_reach.model import ENDINGS, Event, Run, ToolCall, pair_results, resolve_verdict

OPENAI = [
    user([{"type": "text", "text": "Weather?"}]),
    reply(
        "Looking.", tool_calls=[{"id": "1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}]
    ),
    {"role": "tool", "tool_call_id": "1", "content": "Rain"},
    reply("It rains."),
]
ANTHROPIC = [
    user("Weather?"),
    reply(
        [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "text", "text": "Looking."},
            {"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Oslo"}},
        ]
    ),
    user([{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "Rain"}]}]),
    reply([{"type": "text", "text": "It rains."}]),
]
RESPONSES = [
    user([{"type": "input_text", "text": "Weather?"}]),
    {"type": "reasoning", "summary": []},
    reply([{"type": "output_text", "text": "Looking."}], type="message"),
    {"type": "function_call", "call_id": "1", "name": "weather", "arguments": '{"city": "Oslo"}'},
    {"type": "function_call_output", "call_id": "1", "output": "Rain"},
    reply([{"type": "output_text", "text": "It rains."}], type="message"),
]


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC, RESPONSES])
def test_each_shape_of_message_gives_the_same_events(messages):
    assert run_from_chat({"messages": messages}).events == (
        Event("user", "Weather?"),
        Event("assistant", "Looking.", (ToolCall("weather", {"city": "Oslo"}, "1"),)),
        Event("tool", "Rain", call_id="1"),
        Event("assistant", "It rains."),
    )


def test_arguments_that_are_not_json_are_kept_as_text():
    run = run_from_chat(chat(reply(None, tool_calls=[{"function": {"name": "f", "arguments": '{"a": '}}])))
    assert run.events[0].calls == (ToolCall("f", '{"a": '),)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": "hello"}, "must be a list"),
        (chat(["hello"]), "message 1 is str"),
        (chat({"role": "wizard"}), "no known role"),
        (chat(success="perhaps"), "true or false"),
        (chat(ending="done"), "must be one of"),
        (chat(format_version=2), "upgrade"),
    ],
)
def test_a_bad_record_names_its_cause(record, cause):
    with pytest.raises(InputError, match=cause):
        run_from_chat(record)


def decision(*calls):
    return Event("assistant", calls=tuple(ToolCall(name, id=call_id) for name, call_id in calls))


def test_a_result_answers_the_nearest_unanswered_call_with_its_id():
    answer = Event("tool", call_id="x")
    assert pair_results([decision(("a", "x")), decision(("b", "x")), answer, answer, answer]) == {
        2: (1, 0),
        3: (0, 0),
    }


def test_without_ids_results_pair_by_name_and_then_by_order():
    events = [
        decision(("a", None), ("b", None), ("c", None)),
        Event("tool", tool="c"),
        Event("tool"),
        Event("tool"),
    ]
    assert pair_results(events) == {1: (0, 2), 2: (0, 0), 3: (0, 1)}


@given(st.lists(st.tuples(st.booleans(), st.lists(st.sampled_from("xyz"), min_size=1, max_size=2))))
def test_with_ids_pairing_follows_the_rule_to_the_letter(turns):
    events, waiting, expected = [], [], {}
    for index, (is_result, ids) in enumerate(turns):
        if is_result:
            events.append(Event("tool", call_id=ids[0]))
            if nearest := next((each for each in waiting if each[0] == ids[0]), None):
                waiting.remove(nearest)
                expected[index] = nearest[1]
        else:
            events.append(decision(*(("a", each) for each in ids)))
            waiting[:0] = [(each, (index, position)) for position, each in enumerate(ids)]
    assert pair_results(events) == expected


def test_any_failure_wins_unless_a_person_overrides_it():
    assert resolve_verdict([]) == "unknown"
    assert resolve_verdict([("recorded", True), ("check", False)]) == "failure"
    assert resolve_verdict([("person", True), ("check", False)]) == "success"


def maybe(strategy):
    return st.none() | strategy


names = maybe(st.text(min_size=1, max_size=6))
amounts = maybe(st.floats(0, 2e9))
objects = st.dictionaries(st.text(max_size=4), st.integers() | st.text(max_size=4), min_size=1, max_size=2)
shared = {
    "content": maybe(st.text(max_size=12)),
    **dict.fromkeys(("agent", "instance", "recipient"), names),
    **dict.fromkeys(("time", "duration", "cost"), amounts),
    **dict.fromkeys(("input_tokens", "output_tokens"), maybe(st.integers(0, 10**6))),
    "metadata": maybe(objects),
}
calls = st.lists(st.builds(ToolCall, st.just("f"), maybe(objects), names), max_size=2).map(tuple)
events = st.one_of(
    st.builds(Event, st.sampled_from(["system", "user"]), **shared),
    st.builds(Event, st.just("assistant"), calls=calls, **shared),
    st.builds(
        Event,
        st.just("tool"),
        call_id=names,
        tool=names,
        status=maybe(st.sampled_from(["ok", "error", "timeout"])),
        **shared,
    ),
)
runs = st.builds(
    Run,
    st.text(min_size=1),
    st.lists(events, max_size=5).map(tuple),
    task_id=names,
    version=names,
    started_at=amounts,
    ending=maybe(st.sampled_from(ENDINGS)),
    model=names,
    tools=st.lists(objects, max_size=2).map(tuple),
    metadata=objects,
    verdicts=st.dictionaries(st.sampled_from(["recorded", "check"]), st.booleans()),
)


@given(runs)
def test_chat_json_carries_a_run_without_loss(run):
    assert run_from_chat(json.loads(json.dumps(run_to_chat(run)))) == run
    assert run_from_chat(json.loads(json.dumps(run_to_chat(run, arguments_as_text=False)))) == run
