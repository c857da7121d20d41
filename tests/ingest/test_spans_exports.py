"""Langfuse and LangSmith in the shapes of their APIs, their scores, and the public samples."""

import json

import pytest
from chats import call, reply, user
from spans import read, span, story, story_of, tokens, traced

from agent_reach.errors import InputError
from agent_reach.ingest.reading import start_reading
from agent_reach.ingest.rules import load_rules
from agent_reach.model import Label

TALK = [user("Where is it?"), *call("find", "in Leeds", "c1", order="7"), reply("In Leeds.")]


def at(second):
    return f"2026-01-01T00:00:0{second}Z"


def observation(number, kind, **fields):
    return {
        "id": f"o{number}",
        "traceId": "t1",
        "type": kind,
        "startTime": at(number),
        "endTime": at(number + 1),
        **fields,
    }


OBSERVATIONS = [
    observation(1, "GENERATION", input=TALK[:1], output=TALK[1], usage={"input": 10, "output": 3}),
    observation(2, "TOOL", name="find", input={"order": "7"}, output="in Leeds"),
    observation(
        3, "GENERATION", input={"messages": TALK[:3]}, output="In Leeds.", promptTokens=10, completionTokens=3
    ),
]
TRACE = {"id": "t1", "timestamp": at(0), "htmlPath": "/t1"}
SCORE = {"id": "s1", "traceId": "t1", "name": "user-feedback", "value": 0, "dataType": "BOOLEAN"}


def in_snake_case(record):
    return {
        "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in key): json.dumps(value)
        if isinstance(value, dict | list)
        else value
        for key, value in record.items()
    }


def as_events(one):
    kind = one["type"].lower()
    start = {key: value for key, value in one.items() if key not in ("output", "endTime", "type")}
    end = {key: one[key] for key in ("id", "output", "endTime")}
    return [{"type": f"{kind}-update", "body": end}, {"type": f"{kind}-create", "body": start}]


LANGFUSE = {
    "one trace": [TRACE | {"observations": OBSERVATIONS, "scores": [SCORE]}],
    "pages": [
        {"data": [TRACE | {"observations": ["o1"], "scores": ["s1"]}]},
        {"data": OBSERVATIONS},
        {"data": [SCORE]},
    ],
    "batch export": list(map(in_snake_case, [*OBSERVATIONS, SCORE])),
    "ingestion": [
        {
            "batch": [
                *(e for one in OBSERVATIONS for e in as_events(one)),
                {"type": "score-create", "body": SCORE},
            ]
        }
    ],
}


def smith(number, kind, inputs, outputs, **fields):
    times = {"start_time": at(number), "end_time": at(number + 1)}
    return {"id": f"r{number}", "run_type": kind, "inputs": inputs, "outputs": outputs, **times, **fields}


def completion(message):
    return {"choices": [{"message": message}], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}


CHILDREN = [
    smith(1, "llm", {"messages": TALK[:1]}, completion(TALK[1])),
    smith(2, "tool", {"order": "7"}, {"output": "in Leeds"}, name="find"),
    smith(3, "llm", {"messages": TALK[:3]}, completion(TALK[3])),
]
ROOT = smith(0, "chain", {}, {}, id="t1")
FLAT = [ROOT, *(one | {"parent_run_id": "t1", "trace_id": "t1"} for one in CHILDREN)]
FEEDBACK = {"id": "f1", "run_id": "t1", "key": "user-feedback", "score": False}
LANGSMITH = {
    "nested": [ROOT | {"child_runs": CHILDREN, "feedback_stats": {"user-feedback": {"n": 1, "avg": 0}}}],
    "query": [{"runs": FLAT, "cursors": {}}, FEEDBACK],
    "batch": [
        {"patch": [{"id": one["id"], "dotted_order": "1Zt1.2Zr", "outputs": one["outputs"]} for one in FLAT]},
        {"post": [one | {"outputs": {}} for one in FLAT]},
        FEEDBACK,
    ],
}


@pytest.mark.parametrize("records", [*LANGFUSE.values(), *LANGSMITH.values()], ids=[*LANGFUSE, *LANGSMITH])
def test_every_shape_gives_the_run_and_its_verdict(records):
    (run,) = read(records)
    assert (run.run_id, story(run), tokens(run)) == ("t1", story_of(TALK), 26)
    assert run.verdicts == {"score:user-feedback": False}
    assert read(records[::-1]) == [run]


def test_a_score_on_a_session_goes_to_its_conversation():
    score = {"id": "s", "sessionId": "chat", "name": "resolved", "value": 1}
    (run,) = read([TRACE | {"sessionId": "chat"}, *OBSERVATIONS, score])
    assert (run.run_id, run.verdicts) == ("chat", {"score:resolved": True})


def test_scores_without_their_trace_are_labels():
    assert read([SCORE]) == [Label("t1", False, "score:user-feedback")]


def test_an_evaluation_event_is_a_score():
    result = {"gen_ai.evaluation.name": "Correctness", "gen_ai.evaluation.score.label": "pass"}
    graded = span(9, 9, events=[{"name": "gen_ai.evaluation.result", "attributes": result}])
    assert read([*traced(TALK), graded])[0].verdicts == {"score:Correctness": True}


def rules_from(text, folder):
    (folder / "rules.toml").write_text(text)
    return load_rules(folder / "rules.toml")


@pytest.mark.parametrize(
    ("rule", "name", "value", "verdict"),
    [
        (None, "correctness", 0.5, True),
        (None, "correctness", 4, None),
        (None, "reward", 0.9, False),
        (None, "thumbs", -1, False),
        (None, "toxicity", 1, None),
        ("stars = { at_least = 4 }", "stars", 3, False),
        ("stars = { at_least = 4 }", "correctness", 1, None),
        ("toxicity = { at_most = 0.1 }", "toxicity", 0, True),
        ('grade = { success = ["A"] }', "grade", "a", True),
        ('grade = { success = ["A"] }', "grade", "C", False),
        ("", "correctness", 1, None),
    ],
)
def test_scores_become_verdicts_by_rule(rule, name, value, verdict, tmp_path):
    rules = None if rule is None else rules_from(f"[scores]\n{rule}", tmp_path)
    (run,) = read([*OBSERVATIONS, SCORE | {"name": name, "value": value}], rules)
    assert run.verdicts.get(f"score:{name}") is verdict
    assert run.metadata["scores"] == {name: value}


@pytest.mark.parametrize(
    "text",
    [
        "[scores]\na = 1",
        "[scores]\na = { over = 1 }",
        "scores = 1",
        '[traces]\ngroup_by = "x"',
        "[readers]\nuse = 1",
    ],
)
def test_a_mistaken_rule_is_refused_by_name(text, tmp_path):
    with pytest.raises(InputError, match=r"rules\.toml: .*(scores|traces|readers)"):
        rules_from(text, tmp_path)


def test_a_project_does_not_record_rules_for_reading(tmp_path):
    rules = rules_from(
        '[traces]\ngroup_by = "trace"\n[scores]\na = { at_least = 1 }\n[readers]\nuse = "a"', tmp_path
    )
    assert (rules.to_json(), rules.spans.by_conversation) == ("{}", False)


# Model-counted from each file's own innermost model spans, steps and calls, without the assembler.
@pytest.mark.parametrize(
    ("file", "decisions", "calls", "spent"),
    [
        ("atif/openhands_hello-world.trajectory.json", 2, 2, 300),
        ("jaeger-tempo-genai/helm.json", 2, 1, 1833 + 2073),
        ("jaeger-tempo-genai/tempo_export_with_batches.json", 2, 1, 2269 + 2508),
        ("langfuse/langfuse-1.json", 1, 0, 1216),
        ("langsmith/trace_genres_revenue.jsonl", 4, 3, 3629),
        ("langsmith/trace_top_customers.jsonl", 3, 3, 3554),
        ("otlp-openinference/rag_earnings_agent.json", 1, 0, 648),
        ("otlp-openinference/smol_deep_research_agent.json", 6, 2, 2143 + 3441 + 2863 + 3402 + 5737 + 7488),
        ("swe-agent/swe-agent__test-repo-i1.traj", 5, 5, 52861 + 326),
    ],
)
def test_each_public_sample_gives_its_decisions_calls_and_tokens(data, file, decisions, calls, spent):
    reading = start_reading()
    (run,) = reading.paths([data / "formats" / file])
    made = [len(event.calls) for event in run.events if event.role == "assistant"]
    assert (len(made), sum(made), tokens(run), reading.rejections) == (decisions, calls, spent, [])


def with_numbers_as_text(value):
    if isinstance(value, dict):
        return {name: with_numbers_as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(with_numbers_as_text, value))
    return str(value) if type(value) in (int, float) else value


@pytest.mark.parametrize(
    "file",
    ["langfuse/langfuse-1.json", "langsmith/trace_top_customers.jsonl", "jaeger-tempo-genai/helm.json"],
)
def test_an_export_with_numbers_as_text_tells_the_same_story(data, file, tmp_path):
    path, copy = data / "formats" / file, tmp_path / "copy.jsonl"
    text = path.read_text(encoding="utf-8")
    records = map(json.loads, text.splitlines() if file.endswith("l") else [text])
    copy.write_text("\n".join(json.dumps(with_numbers_as_text(record)) for record in records))
    (run,), (again,) = (start_reading().paths([each]) for each in (path, copy))
    assert (story(again), tokens(again)) == (story(run), tokens(run))
