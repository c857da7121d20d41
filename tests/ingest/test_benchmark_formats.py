import json
from pathlib import Path

import pytest
from chats import reply, user

from agent_reach.ingest.reading import start_reading


def read(document):
    Path("file.json").write_text(json.dumps(document))
    reading = start_reading()
    return list(reading.paths(["file.json"])), reading.rejections


@pytest.mark.parametrize(
    ("info", "ending"),
    [({"reward_info": {}}, None), ({"reward_info": None}, "max_turns"), ({"error": "boom"}, "error")],
)
def test_tau_bench_trials_that_went_alike_are_two_runs(info, ending):
    record = {"task_id": 3, "reward": 0.5, "info": info, "traj": [user("Hi")]}
    (one, other), _ = read([record | {"trial": trial} for trial in (0, 1)])
    assert one.run_id != other.run_id
    assert (one.task_id, one.verdicts, one.ending) == ("3", {"recorded": False}, ending)


def test_tau2_keeps_the_users_own_calls_out_of_the_dialogue_and_one_bad_simulation_apart():
    messages = [
        user(None) | {"tool_calls": [{"id": "u", "name": "restart_phone"}]},
        {"role": "tool", "id": "u", "requestor": "user", "content": "Restarted"},
        reply(None, tool_calls=[{"id": "a", "name": "find", "arguments": {}}]),
        {"role": "tool", "id": "a", "content": "No such line", "error": True},
    ]
    good = {"id": "s", "termination_reason": "max_steps", "reward_info": {"reward": 1}, "messages": messages}
    (run,), (rejection,) = read({"simulations": [{"id": "bad"}, good]})
    assert [(event.role, event.status) for event in run.events] == [
        ("system", None),
        ("system", None),
        ("assistant", None),
        ("tool", "error"),
    ]
    assert (run.ending, run.verdicts) == ("max_turns", {"recorded": True})
    assert rejection.cause.startswith("simulation 1")


def test_mini_swe_commands_become_calls_and_refused_replies_failed_ones():
    messages = [
        user("Fix it"),
        reply("First look.\n```bash\nls -a\n```"),
        user("<returncode>2</returncode>\n<output>no</output>"),
        reply("```bash\none\n```\n```bash\ntwo\n```"),
        user("Please always provide EXACTLY ONE action in triple backticks, found 2 actions."),
    ]
    info = {"exit_status": "LimitsExceeded"}
    (run,), _ = read(
        {"trajectory_format": "mini-swe-agent-1", "instance_id": "i", "info": info, "messages": messages}
    )
    assert [call.name for event in run.events for call in event.calls] == ["bash", "malformed_reply"]
    assert run.events[1].calls[0].arguments == {"command": "ls -a"}
    assert (run.run_id, run.ending, run.events[2].status, run.events[4].status) == (
        "i",
        "max_turns",
        "error",
        "error",
    )
