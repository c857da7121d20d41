import sys
import threading

import pytest
from chats import call, chat, reply, user
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

import agent_reach as reach
from agent_reach.chat import run_from_chat
from agent_reach.checks import live

WRITTEN = '<tool_call>{"name": "refund", "arguments": {}}</tool_call>'
poll = reach.trace_action("get_status")(lambda job: "pending")


def polls(times, result="pending"):
    return [message for _ in range(times) for message in call("get_status", result, job="export")]


def kinds(*parts, **options):
    return [(flag.kind, flag.decision) for flag in reach.flags(chat(*parts)["messages"], **options)]


def test_a_loop_takes_five_repeats_and_is_told_once():
    assert kinds(user("Export."), polls(4)) == []
    assert kinds(user("Export."), polls(5)) == kinds(user("Export."), polls(300)) == [("stuck_loop", 4)]
    assert kinds(user("Export."), polls(4), loop_repeats=3) == [("stuck_loop", 2)]
    assert kinds(user("Export."), polls(8), polls(1, "done")) == []


def test_a_written_call_and_an_invented_argument_are_told():
    assert kinds(user("Refund me."), ChatCompletionMessage(role="assistant", content=WRITTEN)) == [
        ("call_as_text", 0)
    ]
    assert kinds(user("Cancel A123."), call("cancel_order", order_id="B999")[:1]) == [
        ("invented_argument", 0)
    ]
    assert kinds(user("Cancel A123."), call("cancel_order", order_id="A123")) == kinds() == []


@pytest.mark.parametrize(
    ("messages", "options"), [("hi", {}), (None, {}), ([3], {}), ([], {"loop_repeats": 2})]
)
def test_bad_input_is_refused_by_name(messages, options):
    with pytest.raises(reach.ReachError, match=r"message|loop_repeats"):
        reach.flags(messages, **options)


@given(st.integers(1, 150), st.integers(7, 60))
def test_a_growing_run_gives_the_flags_of_the_whole_and_reads_a_bounded_part(before, stride):
    reads = [message for number in range(before) for message in call("search", f"hit {number}", q=number)]
    ending = [
        call("cancel_order", order_id="A123"),
        call("cancel_order", order_id="B999"),
        reply(WRITTEN),
        user("Eh?"),
    ]
    messages = chat(user("Cancel A123."), reads, *ending, polls(130))["messages"]
    watch, told, read, real = live.RunWatch(), [], [], live.read_decisions
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            live, "read_decisions", lambda events, *rest: read.append(len(events)) or real(events, *rest)
        )
        for end in range(stride, len(messages) + stride, stride):
            told += watch.new_flags(run_from_chat({"messages": messages[:end]}), is_whole=False)
    assert told == reach.flags(messages)
    assert [flag.decision - before for flag in told] == [1, 2, 7]
    assert max(read) <= 200 + stride


def test_the_callback_hears_of_a_loop_while_the_run_goes_on():
    heard, told = [], threading.Event()
    reach.init(on_flag=lambda flag: (heard.append((flag, threading.current_thread())), told.set()))
    with reach.run(run_id="r1"):
        for _ in range(5):
            poll("export")
        assert told.wait(60)
        for _ in range(1_530):
            poll("export")
    reach.flush(60)
    [(flag, thread)] = heard
    assert (flag.kind, flag.decision, flag.tool, flag.run_id) == ("stuck_loop", 4, "get_status", "r1")
    assert isinstance(flag, reach.Flag) and thread is not threading.current_thread()


def test_a_callback_that_hangs_or_exits_costs_no_run_and_no_later_flag(read_runs, caplog):
    heard, release, last = [], threading.Event(), threading.Event()

    async def on_flag(flag):
        heard.append(flag.run_id)
        if flag.run_id == "second":
            last.set()
        release.wait(60)
        sys.exit()

    reach.init(store="sessions", on_flag=on_flag)
    for run_id in ("first", "second"):
        with reach.run(run_id=run_id):
            for _ in range(5):
                poll("export")
    assert reach.flush(60) and len(read_runs("sessions")) == 2
    release.set()
    assert last.wait(60) and heard == ["first", "second"]
    assert "`on_flag` raised SystemExit" in caplog.text


def test_without_a_callback_nothing_is_watched(caplog):
    before = set(threading.enumerate())
    reach.init(on_flag="alert")
    assert "on_flag must be a function" in caplog.text
    assert "agent-reach-flags" not in [thread.name for thread in set(threading.enumerate()) - before]
