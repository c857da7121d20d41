import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from chats import call, chat, user, write_runs
from hypothesis import given, settings
from hypothesis import strategies as st
from run_strategies import run_sets
from shop_runs import shop_runs

import agent_reach as reach

SCHEMA = json.loads((files("agent_reach.analysis") / "graph.schema.json").read_text())


def analyze(runs):
    return reach.analyze(write_runs(Path("runs.jsonl"), runs), embed_model="lexical")


def test_a_small_graph_has_the_figures_worked_out_by_hand():
    good = chat(user("Go"), call("a"), call("b"), success=True)
    bad = chat(user("Go"), call("a"), call("c", "Error: no"), call("c", "Error: no"), success=False)
    analysis = analyze([good] * 18 + [bad] * 6)
    graph = analysis.graph_json()
    nodes = {node["caption"]: node for node in graph["nodes"]}
    fork, won, lost = nodes["a returned: ok"], nodes["b returned: ok"], nodes["c failed: no"]
    assert (fork["in_degree"], fork["out_degree"], fork["actions"], fork["success_chance"]) == (
        1,
        2,
        {"b": 18, "c": 6},
        0.75,
    )
    assert (lost["visits"], lost["runs"], lost["failure"]["rate"], lost["success_chance"]) == (12, 6, 1, 0)
    assert analysis["sinks"] == sorted([won["id"], lost["id"]])
    assert (analysis["dead_ends"], analysis["cycles"]) == ([lost["id"]], [[lost["id"]]])
    assert analysis["back_edge_share"] == pytest.approx(6 / 54, abs=1e-4)
    assert analysis["likeliest_paths"]["failure"][1:] == [fork["id"], lost["id"]]
    assert {edge["caption"]: edge["success"]["rate"] for edge in graph["edges"]} == {
        "a": 0.75,
        "b": 1,
        "c": 0,
    }


def test_failure_paths_part_the_failed_runs_by_fault_and_unused_tools_are_named():
    summary = analyze(shop_runs())
    assert [(path["steps"], len(path["run_ids"])) for path in summary["failure_paths"]] == [
        (["find_order (failed)"], 32),
        (["find_order", "get_weather"], 21),
        (["find_order", "create_refund (failed)"], 15),
    ]
    assert summary["unused_tools"] == ["send_coupon"]


def test_pass_k_counts_trials_within_one_version():
    runs = [chat(task_id="t", version="a", success=done) for done in (True, True, False)]
    assert analyze(runs)["pass_k"] == pytest.approx({"1": 2 / 3, "2": 1 / 3, "3": 0}, abs=1e-5)
    assert analyze([run | {"version": number} for number, run in enumerate(runs)])["pass_k"] == {}


@settings(max_examples=20)
@given(run_sets, st.randoms())
def test_the_order_of_files_and_runs_does_not_change_the_result(runs, chance):
    shuffled = chance.sample(runs, len(runs))
    paths = [write_runs(Path(f"{part}.jsonl"), shuffled[part::3]) for part in chance.sample(range(3), 3)]
    one, other = analyze(runs), reach.analyze(paths, embed_model="lexical")
    assert (one, one.graph_json()) == (other, other.graph_json())


@settings(max_examples=30)
@given(run_sets)
def test_any_runs_give_a_report_and_valid_graphjson_whose_weights_add_up(runs):
    analysis = analyze(runs)
    graph = json.loads(json.dumps(analysis.graph_json(), allow_nan=False))
    jsonschema.validate(graph, SCHEMA)
    assert sum(edge["weight"] for edge in graph["edges"]) == analysis["decisions"]
    assert len({node["caption"] for node in graph["nodes"]}) == analysis["states"]
    assert "What to fix first" in analysis.html()
    assert json.dumps(analysis, allow_nan=False)
