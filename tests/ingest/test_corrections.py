"""A run that release 0.1 read wrongly is replaced, and gets no twin, when its file is ingested again."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from chats import chat, user
from projects import LEXICAL, add, verdict
from reading import runs_in

from agent_reach.ingest import prepare
from agent_reach.ingest.pipeline import Pipeline
from agent_reach.reducer import situations
from agent_reach.store.opening import open_store

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def store():
    with closing(open_store(None)) as opened:
        yield opened


@pytest.mark.parametrize(
    ("case", "released_ids", "verdicts"),
    [
        ("gemini_cli_session.json", ["run-456e8311ac5a"], {"s1": "failure"}),
        ("atif_continued", ["s2", "s2-cont-1", "s2-summarization-1-summary"], {"s2": "failure"}),
        # All three trials had one id, so its label cannot be told to be any one's.
        (
            "harbor_job",
            ["copilot-cli"],
            {"parse__x2": "success", "sort__x0": "failure", "zip__x1": "success"},
        ),
    ],
)
def test_a_run_that_was_stored_under_other_ids_replaces_them_and_keeps_their_labels(
    store, case, released_ids, verdicts
):
    add(
        store,
        "p",
        [*(chat(user("Hi"), run_id=name) for name in released_ids), verdict(released_ids[-1], False)],
    )
    pipeline = Pipeline(store, "p", LEXICAL)
    assert pipeline.ingest(runs_in(CASES / case))["replaced"] == 1
    assert {run.run_id: run.verdict for run in store.trajectories("p")} == verdicts
    assert pipeline.ingest(runs_in(CASES / case)) == {"unchanged": len(verdicts)}


def test_an_older_project_takes_todays_loops_and_endings_though_the_runs_are_the_same(store, monkeypatch):
    store.write("p", lambda transaction: transaction.reset(replace(LEXICAL.over(None), reducer_version=1)))
    runs = runs_in(CASES / "loop_volatile_duration.jsonl", CASES / "ends_in_final_tool.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr(situations, "stuck_loops", lambda *_: {})
        patch.setattr(prepare, "infer_ending", lambda *_: "unfinished")
        Pipeline(store, "p", LEXICAL).ingest(runs)
    assert Pipeline(store, "p", LEXICAL).ingest(runs) == {"replaced": 4}
    stored = store.trajectories("p")
    assert {run.ending for run in stored} == {"replied"} and sum(run.looping for run in stored) == 1
    assert Pipeline(store, "p", LEXICAL).ingest(runs) == {"unchanged": 4}
