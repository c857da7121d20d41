"""What frameworks, evaluations and platforms save, laid out as they write it."""

import csv
import json
from pathlib import Path

import pytest
from reading import events_of, outline, runs_in, save, tokens


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_adk_parallel_agents_take_one_order(order):
    events = [
        {
            "author": name,
            "invocationId": "e",
            "branch": f"both.{name}",
            "partial": partial,
            "content": {"parts": [{"text": "Hi"}]},
        }
        for name in order
        for partial in (True, False)
    ]
    assert outline(events_of(save("s.json", {"id": "s", "appName": "app", "events": events}))) == [
        ("a", "Hi"),
        ("b", "Hi"),
    ]


def test_smolagents_steps_give_calls_errors_and_an_ending():
    blank = {
        "model_output": "Try.",
        "observations": None,
        "tool_calls": [],
        "token_usage": {"input_tokens": 5},
    }
    code = [
        {
            "id": "c",
            "type": "function",
            "function": {"name": "python_interpreter", "arguments": "final_answer(4)"},
        }
    ]
    steps = [
        {"task": "Add.", "task_images": None},
        blank | {"error": {"type": "AgentParsingError", "message": "No code"}},
        blank | {"tool_calls": code, "observations": "4", "is_final_answer": True},
    ]
    for record in (steps, {"output": 4, "state": "success", "steps": steps}):
        [run] = runs_in(save("steps.json", record))
        assert outline(run.events) == [(None, "malformed_reply"), (None, "python_interpreter")]
        assert (run.ending, run.events[2].status, tokens(run.events)) == ("replied", "error", 10)


def test_tau2_speech_is_joined_into_utterances_round_calls_and_interjections():
    def tick(agent=None, user=None, **fields):
        return {
            "agent_chunk": {"content": agent, "is_audio": True},
            "user_chunk": {"content": user},
            **fields,
        }

    result = {"id": "c", "role": "tool", "content": "Error", "requestor": "assistant", "error": True}
    ticks = [
        *(tick("Hel"), tick("lo, ", "Mm"), tick("Ann."), tick(), tick(user="Can"), tick(user="cel it.")),
        *(
            tick(agent_tool_calls=[{"id": "c", "name": "cancel"}]),
            tick(agent_tool_results=[result]),
            tick("No."),
        ),
    ]
    events = events_of(
        save("s.json", {"termination_reason": "user_stop", "reward_info": None, "ticks": ticks})
    )
    assert outline(events) == [(None, "Hello, Ann."), (None, "cancel"), (None, "No.")]
    assert events[-2].status == "error"


def test_an_autogen_team_is_read_from_its_managers_thread():
    thread = [{"type": "TextMessage", "source": name, "content": "Hi"} for name in ("user", "writer")]
    state = {"version": "1.0.0", "agent_states": {"writer": {}, "Manager": {"message_thread": thread}}}
    [run] = runs_in(save("team.json", state))
    assert (run.version, outline(run.events)) == (None, [("writer", "Hi")])


def test_inspect_charges_each_decision_with_its_own_call_and_not_the_graders():
    def model(message_id, count):
        return {
            "event": "model",
            "output": {"choices": [{"message": {"id": message_id}}], "usage": {"input_tokens": count}},
        }

    said = [
        {"role": "assistant", "id": name, "source": "generate", "content": "attachment://h"}
        for name in ("a", "edited")
    ]
    sample = {
        "id": 1,
        "epoch": 2,
        "messages": said,
        "attachments": {"h": "Long"},
        "limit": {"type": "message"},
    }
    sample |= {
        "events": [model("a", 1), model("b", 10), model("grader", 100)],
        "scores": {"f1": {"value": 0.5}},
    }
    [run] = runs_in(save("log.json", {"eval": {"task": "t", "eval_id": "e"}, "samples": [sample]}))
    assert [(event.content, event.input_tokens) for event in run.events] == [("Long", 1), ("Long", 10)]
    assert (run.run_id, run.task_id, run.ending, run.verdicts) == (
        "1_epoch_2_e",
        "t:1",
        "max_turns",
        {"recorded": False},
    )


def test_messages_one_to_a_line_are_one_run():
    lines = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    assert outline(events_of(save("chat.jsonl", *lines))) == [(None, "Hello")]


def test_langfuse_csv_reads_alike_with_every_cell_as_json():
    plain = Path(__file__).parent / "cases" / "langfuse_export.csv"
    header, *rows = csv.reader(plain.read_text().splitlines())
    with Path("old.csv").open("w") as file:
        csv.writer(file).writerows(
            [header, *([cell if cell[:1] in "[{" else json.dumps(cell) for cell in row] for row in rows)]
        )
    assert events_of("old.csv") == events_of(plain)
    Path("titled.csv").write_text(f"Exported in March\n\n{plain.read_text()}  \n")
    assert events_of("titled.csv") == events_of(plain)
