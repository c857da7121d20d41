from concurrent.futures import Executor, Future, wait
from dataclasses import replace

import pytest

from agent_reach.errors import ReachError
from agent_reach.scheduler import Action, Agent, Attempt, ModelError, Report, Scheduler, Settings, Task

LOAD = Action("load", None, {"loaded": True})
SAVE = Action("save", {"loaded": True}, {"saved": True})


class Desk(Executor):
    """An executor whose tasks end when the test says so, and a clock that moves likewise."""

    def __init__(self):
        self.now, self.held = 0.0, []

    def submit(self, run, task, plan):
        self.held.append((run(task, plan), Future()))
        return self.held[-1][1]

    def scheduler(self, *agents, **options):
        return Scheduler(agents, executor=lambda: self, clock=lambda: self.now, **options)

    @property
    def agents(self):
        return [name for name, _ in self.held]


@pytest.fixture
def desk():
    return Desk()


def agent(name, *actions, **options):
    return Agent(name, actions or (LOAD, SAVE), lambda task, plan: name, **options)


def task(**features):
    return Task("t", features, {"saved": True})


def fail(scheduler, name, times):
    for _ in range(times):
        scheduler.observe(name, Attempt("load", False))


def test_the_score_weighs_reachability_robustness_and_spare_capacity(desk):
    wipe = Action("wipe", None, {"saved": True, "loaded": False}, fail_rate=0, irreversible=True)
    agents = (agent("able"), agent("semi", wipe, LOAD), agent("unable", LOAD))
    both = Task("t", {"loaded": True}, {"saved": True, "loaded": True})
    (scores,) = desk.scheduler(*agents).score([both])
    assert [each.total for each in scores] == pytest.approx([0.5 + 0.36 + 0.1, 0.15 + 0.36 + 0.1, 0.1])
    settings = Settings(reachability_weight=0, robustness_weight=1, capacity_weight=0)
    assert desk.scheduler(*agents, settings=settings).score([both])[0][0].total == pytest.approx(0.9)


def test_spare_capacity_falls_in_a_line_past_the_threshold_and_a_full_agent_gets_no_more(desk):
    scheduler, spare = desk.scheduler(agent("a", capacity=4), settings=Settings(load_threshold=0.5)), []
    for _ in range(5):
        scheduler.submit(task())
        scheduler.cycle()
        spare.append(scheduler.score([task()])[0][0].spare)
    assert spare == [1, 1, 0.5, 0, 0] and len(desk.held) == 4


def test_a_task_goes_to_the_most_robust_healthy_agent(desk):
    sure = replace(LOAD, fail_rate=0)
    scheduler = desk.scheduler(
        agent("shaky", replace(LOAD, fail_rate=0.5), SAVE),
        agent("fine"),
        agent("dead", sure, SAVE, healthy=lambda: 1 / 0),
    )
    future = scheduler.submit(task())
    scheduler.cycle()
    desk.held[0][1].set_result(Report(True, value=7))
    scheduler.cycle()
    assert (future.result(0).status, future.result(0).agent, future.result(0).value) == (
        "succeeded",
        "fine",
        7,
    )


def test_an_unreachable_task_goes_back_at_once_with_the_reason_and_the_rescue(desk):
    cache = agent("cache", Action("look_up", None, {"loaded": True}))
    scheduler = desk.scheduler(cache, agent("orders", replace(LOAD, fail_rate=1), SAVE))
    result = scheduler.submit(task()).result(0)
    scheduler.cycle()
    assert result.status == "refused" and not desk.held
    assert "restore load" in result.reason and "have cache run look_up" in result.reason


def test_an_action_that_fails_too_often_is_hot_until_it_cools(desk):
    scheduler = desk.scheduler(agent("a"))
    scheduler.cycle()
    fail(scheduler, "a", 4)
    desk.now = 61
    fail(scheduler, "a", 4)
    assert scheduler.actions("a")[0].fail_rate == 0.1
    fail(scheduler, "a", 1)
    assert scheduler.actions("a")[0].fail_rate == 0.9
    desk.now = 122
    assert scheduler.score([task()])[0][0].robustness == pytest.approx(0.81)


def test_tasks_wait_out_a_hot_action_and_then_one_tries_it_first(desk):
    scheduler = desk.scheduler(agent("a"))
    fail(scheduler, "a", 5)
    for _ in range(3):
        scheduler.submit(task())
    scheduler.cycle()
    assert not desk.held
    desk.now = 60
    scheduler.cycle()
    assert len(desk.held) == 1
    desk.held[0][1].set_result(Report(True, attempts=[Attempt("load", True)]))
    scheduler.cycle()
    assert len(desk.held) == 3


def test_an_action_that_is_hot_on_two_agents_is_on_trial_on_the_rest(desk):
    scheduler = desk.scheduler(agent("a"), agent("b"), agent("c"))
    fail(scheduler, "a", 5)
    fail(scheduler, "b", 5)
    scheduler.submit(task())
    scheduler.submit(task())
    scheduler.cycle()
    fail(scheduler, "c", 1)
    assert desk.agents == ["c"] and scheduler.actions("c")[0].fail_rate == 0.9


def test_no_task_waits_for_ever(desk):
    scheduler = desk.scheduler(
        agent("hot"),
        agent("dead", Action("send", None, {"sent": True}), healthy=lambda: False),
        settings=Settings(cool_seconds=999),
    )
    scheduler.submit(task())
    needs_the_dead = scheduler.submit(Task("u", {}, {"sent": True}))
    fail(scheduler, "hot", 5)
    desk.now = 100
    scheduler.observe("hot", Attempt("load", True))
    too_late = scheduler.submit(task())
    desk.now = 220
    scheduler.cycle()
    assert desk.agents == ["hot"] and "is healthy: dead" in needs_the_dead.result(0).reason
    assert "keeps failing: load" in too_late.result(0).reason


def test_rates_and_costs_refresh_every_five_minutes(desk):
    scheduler = desk.scheduler(agent("a"))
    scheduler.cycle()
    for number in range(45):
        scheduler.observe("a", Attempt("load", number % 3 > 0, cost=3))
    desk.now = 299
    scheduler.cycle()
    assert scheduler.actions("a")[0].cost == 1
    desk.now = 300
    scheduler.cycle()
    assert (scheduler.actions("a")[0].cost, scheduler.actions("a")[0].fail_rate) == pytest.approx((2.8, 0.31))


def test_an_action_that_always_failed_is_unavailable_until_that_is_no_longer_recent(desk):
    scheduler = desk.scheduler(agent("a"))
    queued = scheduler.submit(task())
    fail(scheduler, "a", 10)
    desk.now = 300
    scheduler.cycle()
    assert "restore load" in queued.result(0).reason
    desk.now = 900
    assert not scheduler.submit(task()).done()


def test_unreadable_recent_runs_are_reported_and_stop_nothing(desk, caplog):
    scheduler = desk.scheduler(agent("a"), recent_runs=lambda since: 1 / 0)
    scheduler.submit(task())
    scheduler.cycle()
    assert desk.agents == ["a"] and "could not be read" in caplog.text


def test_a_cancelled_task_is_not_run(desk):
    scheduler = desk.scheduler(agent("a"))
    future = scheduler.submit(task())
    assert future.cancel()
    scheduler.cycle()
    assert not desk.held and wait([future], timeout=0).done == {future}


def test_a_reply_that_is_no_report_is_not_a_success(desk):
    scheduler = desk.scheduler(agent("a"))
    future = scheduler.submit(task())
    scheduler.cycle()
    desk.held[0][1].set_result("All done!")
    scheduler.cycle()
    assert future.result(0).status == "failed"


def test_misuse_is_refused(desk):
    with pytest.raises(ModelError, match="name of its own"):
        desk.scheduler(agent("a"), agent("a"))
    with pytest.raises(ModelError, match="load_threshold"):
        Settings(load_threshold=70)
    scheduler = desk.scheduler(agent("a"))
    scheduler.close()
    with pytest.raises(ReachError, match="closed"):
        scheduler.submit(task())
