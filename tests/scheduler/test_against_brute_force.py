"""The search beside a plain walk over every path, on seeded random models. The two share no code."""

import math
import random
from dataclasses import replace
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach.scheduler import Action, ReachabilityGraph, State, search

FEATURES, VALUES = "abcd", "xyz"


def random_model(seed, outcomes=False):
    chance = random.Random(seed)

    def table(least, most):
        return {name: chance.choice(VALUES) for name in chance.sample(FEATURES, chance.randint(least, most))}

    def demands(least, most):
        forms = [lambda v: v] * 4 + [lambda v: {"not": v}, lambda v: [v, chance.choice(VALUES)]]
        return {name: chance.choice(forms)(value) for name, value in table(least, most).items()}

    actions = [
        Action(
            f"act{number}",
            demands(0, 2),
            cost=chance.choice([0, 1, 1, 2.5, 7]),
            fail_rate=chance.choice([0, 0.1, 0.1, 0.3, 0.6, 1]),
            irreversible=chance.random() < 0.5,
            outcomes=[(chance.randint(1, 3), table(1, 2)) for _ in range(chance.randint(1, 1 + outcomes))],
        )
        for number in range(chance.randint(4, 14))
    ]
    goal, start = demands(2, 3), table(4, 4)
    if seed % 3 == 0:  # Semi-reachable goals are rare by chance, so make the way to one part undo another.
        met, wanted, *_ = goal
        goal[met] = start[met]
        for action in actions:
            for _, effect in action.outcomes:
                if wanted in effect:
                    effect[met] = chance.choice(VALUES.replace(start[met], ""))
        actions = [replace(action) for action in actions]
    return actions, goal, start, chance.randint(1, 5)


def allows(demand, value):
    return value != demand["not"] if isinstance(demand, dict) else value in demand


def meets(features, demands):
    return all(allows(demand, features[name]) for name, demand in demands.items())


def moves(actions, features):
    for action in actions:
        if action.fail_rate < 1 and meets(features, action.precondition):
            total = sum(weight for weight, _ in action.outcomes)
            for weight, effect in action.outcomes:
                yield action, (1 - action.fail_rate) * weight / total, features | effect


def every_path(actions, goal, features, steps, seen=()):
    """Names, expected cost, robustness and whether it destroys, for each path that visits no state twice."""
    if meets(features, goal):
        yield (), 0, 1, False
    elif steps:
        for action, chance, then in moves(actions, features):
            if then != features and then not in seen:
                lost = any(
                    allows(want, features[f]) and not allows(want, then[f]) for f, want in goal.items()
                )
                for names, cost, robust, destroys in every_path(
                    actions, goal, then, steps - 1, (*seen, features)
                ):
                    destroys = destroys or (lost and action.irreversible)
                    yield (action.name, *names), cost + action.cost / chance, robust * chance, destroys


def ever_reaches(actions, goal, start):
    states = [start]
    for features in states:
        for _, _, then in moves(actions, features):
            if then not in states:
                states.append(then)
    return any(meets(features, goal) for features in states)


def as_callables(actions, goal):
    def effect(table):
        return lambda state: State(state.features | table)

    called = [
        replace(
            action,
            precondition=lambda state, action=action: meets(state.features, action.precondition),
            outcomes=[(weight, effect(table)) for weight, table in action.outcomes],
        )
        for action in actions
    ]
    return called, [lambda state, one={name: want}: meets(state.features, one) for name, want in goal.items()]


def expected(actions, goal, start, steps):
    paths = list(every_path(actions, goal, start, steps))
    if safe := [path for path in paths if not path[3]]:
        return "reachable", safe
    if paths:
        return "semi_reachable", paths
    return "beyond_limits" if ever_reaches(actions, goal, start) else "unreachable", []


@pytest.mark.parametrize("form", ["tables", "tables, indexed meeting", "callables"])
def test_status_cheapest_and_most_robust_agree_with_brute_force(form, monkeypatch):
    if "indexed" in form:
        monkeypatch.setattr(search, "_FEW", 0)
    statuses = set()
    for seed in range(400):
        actions, goal, start, steps = random_model(seed)
        model = as_callables(actions, goal) if form == "callables" else (actions, goal)
        answer = ReachabilityGraph(*model).is_reachable(State(start), steps)
        status, paths = expected(actions, goal, start, steps)
        statuses.add(status)
        assert (answer.status, bool(answer)) == (status, status == "reachable"), seed
        if paths:
            assert answer.cheapest.cost == pytest.approx(min(path[1] for path in paths)), seed
            assert answer.most_robust.robustness == pytest.approx(max(path[2] for path in paths)), seed
            assert {answer.cheapest.actions, answer.most_robust.actions} <= {path[0] for path in paths}, seed
    assert len(statuses) == 4


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_with_several_outcomes_a_plan_is_no_worse_than_any_single_run_of_them(seed):
    actions, goal, start, steps = random_model(seed, outcomes=True)
    steps = min(steps, 4)
    answer = ReachabilityGraph(actions, goal).is_reachable(start, steps)
    status, paths = expected(actions, goal, start, steps)
    assert answer.status == status
    if paths:
        assert answer.cheapest.cost <= min(path[1] for path in paths) + 1e-9
        assert 1 >= answer.most_robust.robustness >= max(path[2] for path in paths) - 1e-9


def test_the_smallest_change_agrees_with_brute_force():
    sizes = set()
    for seed in range(500):
        actions, goal, start, _ = random_model(seed)
        # Without `not` and lists, a root cause is simply a value that no action writes.
        actions = [replace(each, precondition=plain(each.precondition)) for each in actions]
        goal = plain(goal)
        if ever_reaches(actions, goal, start):
            continue
        written = {pair for action in actions for pair in action.outcomes[0][1].items()}
        down = [action.name for action in actions if action.fail_rate == 1]
        pairs = [pair for pair in product(FEATURES, VALUES) if pair not in start.items()]
        model = (actions, goal, start)
        roots = [*down, *(pair for pair in pairs if pair not in written)]
        size = fewest(roots, *model) or fewest([*down, *pairs], *model)

        changes = ReachabilityGraph(actions, goal).is_reachable(start).changes
        assert len(changes) == size, seed
        assert works([each.action or (each.feature, each.value) for each in changes], *model), seed
        sizes.add(size)
    assert sizes >= {1, 2, 3}


def plain(demands):
    return {name: want if isinstance(want, str) else "x" for name, want in demands.items()}


def works(changes, actions, goal, start):
    mended = [replace(action, fail_rate=0) if action.name in changes else action for action in actions]
    return ever_reaches(mended, goal, start | dict(each for each in changes if isinstance(each, tuple)))


def fewest(options, *model):
    sets = (changes for size in range(1, len(options) + 1) for changes in combinations(options, size))
    return next((len(changes) for changes in sets if works(changes, *model)), None)


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_plans_are_real_distinct_and_two_where_two_exist(seed):
    actions, goal, start, steps = random_model(seed)
    actions = [replace(action, irreversible=False) for action in actions]
    paths = {names: cost for names, cost, _, _ in every_path(actions, goal, start, steps)}
    plans = ReachabilityGraph(actions, goal).plans(start, steps, count=4)

    assert bool(plans) == bool(paths)
    assert all(math.isclose(plan.cost, paths[plan.actions]) for plan in plans)
    assert all(a.cost <= b.cost + 1e-9 and set(a.actions) - set(b.actions) for a, b in combinations(plans, 2))
    if plans and (others := [cost for names, cost in paths.items() if set(plans[0].actions) - set(names)]):
        assert plans[1].cost == pytest.approx(min(others))
