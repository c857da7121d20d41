"""What the scheduler takes from recorded runs: a replay, a learned model, and fresh rates."""

import json
import time
from pathlib import Path

import pytest
from chats import call, chat, reply, user, write_runs

from agent_reach.errors import ReachError
from agent_reach.scheduler import Action, Agent, LearnedModel, RecentRuns, Scheduler, load_model, replay

EXAMPLE = Path(__file__).parents[2] / "examples" / "change_order.toml"
STEPS = ("verify_user", "load_order", "update_address", "reopen_order")
ASK, BROKEN = user("Please change my address"), "Error: the order service is down"


def order_run(run_id, steps=STEPS, success=True, **features):
    return chat(ASK, *map(call, steps), run_id=run_id, success=success, metadata={"features": features})


def test_a_replay_lists_where_the_model_was_wrong():
    model = load_model(EXAMPLE)
    runs = [
        order_run("right"),
        chat(
            ASK,
            call("verify_user"),
            call("update_address", BROKEN),
            call("greet"),
            run_id="failed",
            success=False,
        ),
        order_run("bronze", level="bronze"),
        order_run("short", STEPS[:3]),
        order_run("wrong", success=False),
        {"messages": 3},
    ]
    result = replay(model.graph(), runs, start=model.start)
    assert {(each.kind, each.run_ids) for each in result.mistakes} == {
        ("unreachable_but_succeeded", ("bronze",)),
        ("precondition_not_needed", ("bronze",)),
        ("succeeded_without_goal", ("short",)),
        ("goal_met_but_failed", ("wrong",)),
    }
    assert (result.runs, result.rejected, result.unmodelled) == (5, 1, ("greet",))


def test_the_replay_command_takes_labels_and_names_the_runs(cli):
    Path("model.toml").write_text(EXAMPLE.read_text().replace("cost = 2", "fail_rate = 1"))
    Path("labels.csv").write_text("run_id,success\nr1,true\n")
    runs = write_runs(Path("runs.jsonl"), [order_run("r1", success=None)])
    printed = cli("replay", "model.toml", runs, "--labels", "labels.csv").stdout
    assert "wrong about 1 of 1 runs" in printed and "Runs: r1" in printed
    assert "the model says: Unreachable" in printed and "load_order worked" in printed


@pytest.fixture(scope="module")
def db(cli, tmp_path_factory):
    """Loading fails in half of the runs. Those that then use the cache succeed, and those that apologise fail."""
    done, failed = reply("Your address is changed."), call("load_order", BROKEN)
    failed[1]["duration"] = 4
    kinds = [
        (40, True, [call("load_order"), done]),
        (10, True, [failed, call("look_up_cache"), done]),
        (30, False, [failed, reply("Sorry about that.")]),
    ]
    runs = [
        chat(ASK, *parts, run_id=f"r{kind}-{number}", success=success, version="orders")
        for kind, (count, success, parts) in enumerate(kinds)
        for number in range(count)
    ]
    runs.append(chat(ASK, failed, version="unjudged", started_at=1_000_000_000))
    folder = tmp_path_factory.mktemp("learned")
    cli("ingest", write_runs(folder / "runs.jsonl", runs), "--db", folder / "db", "--embed-model", "lexical")
    return folder / "db"


def test_a_live_run_is_told_its_chance_and_its_best_way_on(db):
    model = LearnedModel(db)
    start, stuck = model.outlook(chat(ASK)), model.outlook(chat(ASK, call("load_order", BROKEN)))
    assert (start.chance, stuck.chance) == pytest.approx((50 / 80, 10 / 40), abs=0.02)
    assert (stuck.runs, stuck.best_way.actions) == (40, ("look_up_cache", "reply"))
    assert model.graph().is_reachable({"state": stuck.state})


def test_a_run_that_fits_no_state_is_given_no_way_on(db):
    outlook = LearnedModel(db).outlook(chat(ASK, call("unheard_of")))
    assert (outlook.state, outlook.best_way, outlook.runs, outlook.score) == (None, None, 0, 0.1)


def test_rewards_fall_at_the_failure_and_rise_at_the_recovery_whatever_the_verdict(db):
    model, parts = LearnedModel(db), (ASK, call("load_order", BROKEN), call("look_up_cache"))
    failure, recovery = model.rewards(chat(*parts))
    assert failure < -0.3 and recovery > 0.5
    assert model.rewards(chat(*parts, success=False)) == [failure, recovery]


def test_learning_needs_verdicts_and_asking_needs_a_run(db):
    with pytest.raises(ReachError, match="has a verdict"):
        LearnedModel(db, version="unjudged")
    with pytest.raises(ReachError, match="cannot be read"):
        LearnedModel(db).outlook({"text": "hello"})


def test_the_outlook_command_prints_a_line_for_each_run(cli, db):
    live = write_runs(Path("live.jsonl"), [chat(ASK, call("load_order", BROKEN), run_id="live")])
    line = json.loads(cli("outlook", live, "--db", db).stdout)
    assert (line["run_id"], line["best_way"]["actions"][0]) == ("live", "look_up_cache")


def test_a_scheduler_refreshes_from_a_projects_recent_runs(db):
    recent = RecentRuns(db, cost="seconds")
    assert set(recent(time.time() - 3_600)) == {"orders"}
    agent = Agent("orders", [Action("load_order", None, {"loaded": True})], lambda *_: True)
    scheduler = Scheduler([agent], recent_runs=recent)
    scheduler.cycle()
    (action,) = scheduler.actions("orders")
    assert (action.fail_rate, action.cost) == pytest.approx((40.5 / 85, 165 / 45))
