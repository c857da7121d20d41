import itertools
import json
import random
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest
import shop_agent
from chats import call, chat, user, write_runs
from hypothesis import given
from hypothesis import strategies as st
from planting import airline_runs
from shop_runs import shop_runs

import agent_reach as reach
from agent_reach.analysis.metrics.coverage import Coverage, richness

READING = ["find_order", "track_parcel", "get_weather", "send_coupon"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_runs(tmp_path_factory.mktemp("shop") / "runs.jsonl", shop_runs(80))


def explore(decide=shop_agent.decide, tools=shop_agent.TOOLS, **options):
    return reach.explore(decide, tools, **{"safe": READING, "embed_model": "lexical"} | options)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=60))
def test_estimates_rise_with_runs_and_stay_within_what_is_reachable(sightings):
    coverage = Coverage(20, Counter(sightings), richness(sightings, 20))
    growth = list(coverage.growth().values())
    assert growth == sorted(growth) and coverage.states_in(20) == len(sightings)
    assert len(sightings) <= coverage.reachable.low <= coverage.reachable.value <= coverage.reachable.high
    assert growth[-1] <= coverage.reachable.value + 1e-9


def test_the_interval_usually_holds_the_true_number_of_states():
    chance, held = random.Random(0), 0
    for _ in range(100):
        seen = Counter(state for _ in range(30) for state in chance.sample(range(200), 8))
        estimate = richness(seen.values(), 30)
        held += estimate.low <= 200 <= estimate.high
    assert held >= 88


def test_a_scripted_agent_needs_no_more_runs_but_five_runs_cannot_tell(shop, tmp_path):
    assert not reach.analyze(shop, embed_model="lexical")["coverage"]["more_runs_help"]
    few = reach.analyze(write_runs(tmp_path / "few", shop_runs(5)), embed_model="lexical")["coverage"]
    assert few["more_runs_help"] and "no telling" in few["note"]


@pytest.mark.slow
def test_half_of_the_airline_runs_foretell_the_states_of_the_whole(data, tmp_path):
    runs = airline_runs(data / "tau-airline" / "gpt-4o-airline.json")

    def coverage(chosen):
        return reach.analyze(write_runs(tmp_path / "runs", chosen), embed_model="lexical")["coverage"]

    halves = (coverage(random.Random(seed).sample(runs, 100)) for seed in range(2))
    assert fmean(half["states_in_twice_the_runs"] for half in halves) == pytest.approx(
        coverage(runs)["visited"], rel=0.2
    )


def test_only_safe_tools_are_called_and_each_distinct_call_once(shop):
    calls = Counter()

    def watched(name):
        def tool(**arguments):
            calls[name, json.dumps(arguments)] += 1
            return shop_agent.TOOLS[name](**arguments)

        return tool

    found = explore(tools={name: watched(name) for name in shop_agent.TOOLS}, paths=shop)
    assert {name for name, _ in calls} == set(READING) and set(calls.values()) == {1}
    assert set(found["not_called"]) == {"create_refund", "change_address"}
    assert found["complete"] and found["spent"]["tool_calls"] == len(calls)


def test_a_chance_never_taken_is_told_from_a_precondition_never_set_up(shop):
    tools = shop_agent.TOOLS | {"redeem": lambda voucher: "redeemed", "escalate": lambda: "ok"}
    angry = {"escalate": lambda messages: any("furious" in (each["content"] or "") for each in messages)}
    found = explore(tools=tools, paths=shop, preconditions=angry, inputs=["Zebras juggle quietly, A1234."])
    reasons = {each["tool"]: each["reason"] for each in found["unused_tools"]}
    assert reasons == {"send_coupon": "never_taken", "redeem": "never_set_up", "escalate": "never_set_up"}
    estimated = {state["caption"]: state["reason"] for state in found["states"] if state["estimated"]}
    assert estimated["send_coupon returned: {status: sent}"] == "never_taken"
    assert estimated["user opens: Zebras juggle quietly, CODE."] == "never_set_up"
    assert all(bool(state["runs"]) != state["estimated"] for state in found["states"])
    coverage = found["coverage"]
    assert coverage["interval"][0] <= coverage["share"] <= coverage["interval"][1] < 1


def test_a_rare_decision_is_found_by_sampling():
    turn = itertools.count()

    def decide(messages):
        return call("peek")[0] if len(messages) == 1 and next(turn) % 10 == 0 else "Goodbye."

    found = explore(decide, {"peek": lambda: "a secret door"}, safe="peek", inputs="Hello")
    assert [(each["sampled"], each["rollouts"]) for each in found["edges"] if each["action"] == "peek"] == [
        (2, 20)
    ]


def test_an_endless_agent_stays_within_the_budget_and_the_edges():
    turn = itertools.count()
    tools = {f"tool_{number}": lambda: "ok" for number in range(60)}
    found = explore(
        lambda _: call(f"tool_{next(turn) % 60}")[0], tools, safe=tools, inputs="Go", rollouts=30, budget=200
    )
    assert next(turn) + found["spent"]["tool_calls"] <= 200 and not found["complete"]
    assert max(Counter(edge["source"] for edge in found["edges"]).values()) == 20


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"inputs": "Hi", "safe": ["fnid_order"]}, "not among the tools"),
        ({}, "nowhere to start"),
        ({"inputs": "Hi", "budget": 0}, "at least 1"),
        ({"inputs": "Hi", "decide": lambda messages: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_explore_says_what_is_wrong_with_its_arguments(options, cause):
    with pytest.raises(reach.ReachError, match=cause):
        explore(**options)


def test_the_command_lists_what_was_never_reached(cli, shop):
    agent = ["--agent", "shop_agent:decide", "--embed-model", "lexical", "--safe", "find_order"]
    said = cli("explore", shop, *agent, "--tools", "shop_agent:TOOLS", "--safe", "send_coupon").stdout
    assert "had the chance and never took it\n - tool send_coupon" in said
    assert "must name a dict" in cli("explore", shop, *agent, "--tools", "shop_agent:decide", status=2).stderr


def test_another_version_of_the_same_tasks_leaves_coverage_as_it_was():
    runs = [
        chat(user("Go."), call(f"tool_{'x' * (number % 31)}"), run_id=f"r{number}") for number in range(40)
    ]
    one, two = (
        reach.analyze(write_runs(Path("runs.jsonl"), each), embed_model="lexical")["coverage"]["share"]
        for each in (runs, [run | {"version": name} for run in runs for name in "ab"])
    )
    assert one == pytest.approx(two, abs=0.02) and one < 0.9
