import pytest
from chats import call, chat, reply, user

from agent_reach.actions import call_action
from agent_reach.chat import run_from_chat
from agent_reach.ingest.prepare import Preparer
from agent_reach.ingest.rules import Rules
from agent_reach.model import ToolCall
from agent_reach.reducer.embedders import Embedder
from agent_reach.reducer.gists import error_gist, reply_gist, request_gist, result_gist
from agent_reach.reducer.reducer import Reducer, gists_of
from agent_reach.reducer.situations import walk
from agent_reach.reducer.vectors import GistVectors


def walked(*parts, **fields):
    return walk(Preparer(Rules()).interpret(run_from_chat(chat(*parts, **fields))))


def last_states(*walks, threshold=0.65):
    placed = Reducer(threshold).place(walks, GistVectors(Embedder(), gists_of(walks)))
    return [path.stops[-1].state for path in placed.paths]


@pytest.mark.parametrize(
    ("gist", "one", "other"),
    [
        (
            request_gist,
            "Change ZFA04Y for mia_li_3668 to May 20th, $250",
            "Change 8C8K4E for bo_9 to June 3rd, $1,020.50",
        ),
        (request_gist, "请查询订单A12345，金额200元，3月5日下单", "请查询订单B9，金额35.5元，12月25日下单"),
        (request_gist, "我想退掉“红色外套”", "我想退掉“蓝牙耳机”"),
        (result_gist, '{"id": 1, "name": "Ada"}', '{"name": "Bo", "id": 22}'),
        (error_gist, "Error: Table 'a.b' doesn't exist", "Error: Table 'shop.orders' doesn't exist"),
        (
            error_gist,
            "Traceback:\n  File one\nKeyError: 'a'",
            "Traceback:\n  File two\n  more\nKeyError: 'b'",
        ),
        (
            reply_gist,
            'Ledger:\n{"next": {"reason": "a"}, "done": {"answer": true}}',
            'Ledger:\n```json\n{\n "done": {"answer": false},\n "next": {"reason": "Other, and longer."}}\n```',
        ),
        (
            reply_gist,
            "Lots of detail. " * 30 + "Shall I go on?",
            "Other. " + "Lots of detail. " * 20 + "Shall I go on?",
        ),
    ],
)
def test_particulars_do_not_change_a_gist(gist, one, other):
    assert gist(one) == gist(other)


def test_a_gist_keeps_what_tells_situations_apart():
    assert error_gist('{"error": {"message": "Limit of 5 reached"}}') == "Limit of N reached"
    assert result_gist('{"status": "pending", "id": 1}') != result_gist('{"status": "shipped", "id": 1}')


@pytest.mark.parametrize(
    ("tool", "arguments", "action"),
    [
        ("bash", {"command": "cd /repo && FOO=1 sudo /usr/bin/grep -r x ."}, "bash:grep"),
        ("shell", {"command": ["bash", "-lc", "python3.11 run.py"]}, "shell:python"),
        ("sql", {"query": "-- count\n (select 1)"}, "sql:SELECT"),
        ("sql", {"query": "Sorry, no idea"}, "sql:other"),
        ("run", "SELECT a FROM b", "run:SELECT"),
        ("editor", {"command": "view", "path": "a"}, "editor:view"),
        ("http", {"method": "post", "url": "/"}, "http:POST"),
        ("search", {"query": "select a gift from the shop"}, "search"),
        ("find_order", None, "find_order"),
    ],
)
def test_a_catch_all_tools_action_includes_its_verb(tool, arguments, action):
    assert call_action(ToolCall(tool, arguments)) == action


def test_parallel_calls_are_one_action_whatever_their_order():
    (first, good), (second, bad) = call("b", "fine", "1"), call("a", "Error: no", "2")
    one = walked(reply(None, tool_calls=first["tool_calls"] + second["tool_calls"]), good, bad)
    other = walked(reply(None, tool_calls=second["tool_calls"] + first["tool_calls"]), bad, good)
    assert one.situations == other.situations
    assert one.situations[-1].signature[2:] == ("a+b", "error")


def test_a_stuck_loop_is_the_same_call_and_result_three_times_anywhere():
    def repeats(*parts):
        return [each.repeat for step in walked(*parts).steps for each in step.calls]

    same, reordered = call("f", "no", a=1, b=2), call("f", "no", b=2.0, a=1)
    assert repeats(same, call("g"), reordered, user("Well?"), same) == [1, 0, 2, 3]
    assert repeats(same, same) == [0, 0]
    assert repeats(*(call("poll", f"{done}% done") for done in (10, 50, 90))) == [0, 0, 0]
    assert repeats(*(call("f", "no", order=number) for number in range(3))) == [0, 0, 0]


def test_an_error_never_merges_with_a_success():
    decision, result = call("f", "The order is gone")
    ok, failed = last_states(
        walked(decision, result), walked(decision, result | {"status": "error"}), threshold=0.01
    )
    assert ok != failed


def test_unlike_errors_are_different_states_and_paraphrases_are_one():
    errors = [
        walked(user("Go"), call("f", f"Error: {text}"))
        for text in ("unknown column 'a'", "table 'a' is missing")
    ]
    assert len(set(last_states(*errors))) == 2
    asks = ["I want to cancel my flight", "I need to cancel my flight please", "How much baggage is allowed?"]
    cancel, again, baggage = last_states(*(walked(user(text)) for text in asks))
    assert cancel == again != baggage


def test_a_refusal_and_a_confirmation_are_different_states():
    said = ["I have refunded $20 to your card.", "I'm sorry, I am unable to refund this order."]
    assert (
        len(
            set(last_states(*(walked(user("I want a refund"), call("refund"), reply(text)) for text in said)))
        )
        == 2
    )


def test_adding_a_tool_does_not_split_a_state():
    few, more = (walked(user("Hi"), call("a"), tools=list(tools)) for tools in ("abc", "abcd"))
    assert len(set(last_states(few, more, threshold=0.98))) == 1
