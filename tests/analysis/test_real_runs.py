"""The public corpora, against the counts published with them."""

import json
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from chats import write_runs
from planting import FAULTS, airline_runs, plant, rank_of

import agent_reach as reach
from agent_reach.analysis.findings.finding import find
from agent_reach.analysis.outcomes import judge

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def airline(data):
    return data / "tau-airline" / "gpt-4o-airline.json"


def totals(summary):
    return tuple(sum(tool[count] for tool in summary["tools"].values()) for count in ("calls", "errors"))


def test_tau_airline(airline):
    summary = reach.analyze(airline)
    assert (summary["runs"], summary["decisions"], summary["verdicts"]["success"]) == (200, 2_454, 84)
    assert totals(summary) == (1_164, 73)
    assert summary["pass_k"] == pytest.approx({"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}, abs=5e-4)


def test_intercode_sql(data):
    summary = reach.analyze(data / "intercode-sql")
    assert (summary["runs"], summary["decisions"], summary["verdicts"]["success"]) == (7_236, 58_235, 1_812)
    assert (summary["looping_runs"], totals(summary)[1], summary["rejected"]) == (4_019, 47_198, 0)


def test_mini_swe(data):
    summary = reach.analyze(data / "mini-swe" / "runs", labels=data / "mini-swe" / "labels.csv")
    assert (summary["runs"], summary["verdicts"]["success"], summary["verdicts"]["failure"]) == (96, 73, 23)
    assert len({node["signature"]["action"] for node in summary.graph_json()["nodes"]}) >= 10


def test_tau2(data):
    summary = reach.analyze(data / "formats" / "tau2", embed_model="lexical")
    assert (summary["runs"], summary["decisions"], summary["verdicts"]["success"]) == (20, 344, 11)


def test_states_describe_held_out_tasks(data, airline):
    command = [sys.executable, data.parent / "tools" / "score_states.py", airline]
    scored = subprocess.run(
        [*command, "--command", f"'{sys.executable}' -m agent_reach.cli"], stdout=subprocess.PIPE, check=True
    )
    score = json.loads(scored.stdout)
    assert score["states"] <= 150 and score["support"] >= 0.9 and score["gain"] >= 0.12


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_planted_in_a_tenth_of_the_runs_is_in_the_top_three(airline, fault):
    runs, planted = plant(airline_runs(airline), fault, seed=0)
    findings = reach.analyze(write_runs(Path("runs.jsonl"), runs))["findings"]
    assert rank_of(planted, [finding["run_ids"] for finding in findings]) in (1, 2, 3)


def test_shuffled_verdicts_seldom_give_a_significant_finding(airline):
    view, alarms = reach.analyze(airline)._analysis.view, 0
    for seed in range(10):
        verdicts = random.Random(seed).sample(
            [trajectory.verdict for trajectory in view.trajectories], len(view.trajectories)
        )
        trajectories = [
            replace(trajectory, verdict=verdict)
            for trajectory, verdict in zip(view.trajectories, verdicts, strict=True)
        ]
        alarms += any(
            finding.significant
            for finding in find(replace(view, trajectories=trajectories, outcomes=judge(trajectories)))
        )
    assert alarms <= 1
