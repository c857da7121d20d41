"""The figures for each shown state and transition."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from agent_reach.analysis.metrics.success_chances import success_chances
from agent_reach.analysis.outcomes import Runs, as_runs
from agent_reach.analysis.rates import Rate
from agent_reach.analysis.view import GraphView
from agent_reach.graph import Signature, Transition
from agent_reach.reducer.fold import WELL_VISITED
from agent_reach.store.algorithms import Structure

_FEW_SUCCEED = 0.2


@dataclass(frozen=True)
class ShownState:
    """`visits` includes runs that stop here. `depth` is the mean number of decisions before a first visit."""

    id: str
    caption: str
    signature: Signature
    runs: Runs
    visits: int
    starts: int
    stops_ok: int
    stops_failed: int
    stops_uncounted: int
    depth: float
    actions: Counter[str]
    failure: Rate
    success_chance: float | None
    in_degree: int
    out_degree: int
    betweenness: float
    sink: bool
    dead_end: bool


@dataclass(frozen=True)
class ShownTransition:
    """`back` is the part of the weight that returned to a state the run had already been in."""

    source: str
    action: str
    target: str
    weight: int
    back: int
    runs: Runs
    success: Rate


def shown_transitions(view: GraphView) -> list[ShownTransition]:
    """Heaviest first."""
    takers: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    back: Counter[tuple[str, str, str]] = Counter()
    for run, (trajectory, route) in enumerate(zip(view.trajectories, view.routes, strict=True)):
        seen = set()
        for source, step, target in zip(route, trajectory.path.steps, route[1:], strict=False):
            seen.add(source)
            takers[source, step.action, target].append(run)
            if target in seen:
                back[source, step.action, target] += 1
    transitions = []
    for move, taken in sorted(takers.items(), key=lambda item: (-len(item[1]), item[0])):
        runs = as_runs(dict.fromkeys(taken))
        transitions.append(
            ShownTransition(*move, len(taken), back[move], runs, view.outcomes.success_rate(runs))
        )
    return transitions


def shown_states(
    view: GraphView, transitions: list[ShownTransition], structure: Structure
) -> dict[str, ShownState]:
    """By id, the most visited first."""
    outcomes = view.outcomes
    first: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for run, route in enumerate(view.routes):
        for depth, state in enumerate(route):
            first[state].setdefault(run, depth)
    actions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for transition in transitions:
        actions[transition.source][transition.action] += transition.weight
    starts, stops = (Counter(route[end] for route in view.routes) for end in (0, -1))
    failed, ok = (
        Counter(route[-1] for route, chosen in zip(view.routes, mask, strict=True) if chosen)
        for mask in (outcomes.failed, outcomes.counted & ~outcomes.failed)
    )
    chances = success_chances(_counted_transitions(view), ok, failed)
    overall = outcomes.failure_rate()
    closed = _closed_dead_ends(view, transitions, structure, first, overall)

    states = {}
    for state in sorted(first, key=lambda state: (-len(first[state]), state)):
        runs = as_runs(first[state])
        failure = outcomes.failure_rate(runs)
        states[state] = ShownState(
            id=state,
            caption=view.captions[state],
            signature=view.signatures[state],
            runs=runs,
            visits=actions[state].total() + stops[state],
            starts=starts[state],
            stops_ok=ok[state],
            stops_failed=failed[state],
            stops_uncounted=stops[state] - ok[state] - failed[state],
            depth=fmean(first[state].values()),
            actions=actions[state],
            failure=failure,
            success_chance=chances.get(state),
            in_degree=structure.in_degree.get(state, 0),
            out_degree=structure.out_degree.get(state, 0),
            betweenness=structure.betweenness.get(state, 0.0),
            sink=not structure.out_degree.get(state),
            dead_end=state in closed or is_dead_end(failure, overall),
        )
    return states


def is_dead_end(failure: Rate, overall: Rate) -> bool:
    """Many runs enter and at most a fifth succeed: clearly fewer than usual, and under half the usual share."""
    if failure.total < WELL_VISITED or failure.low <= overall.hits / overall.total:
        return False
    succeed = 1 - failure.hits / failure.total
    return succeed <= _FEW_SUCCEED + 1e-9 and succeed < (1 - overall.hits / overall.total) / 2


def _closed_dead_ends(
    view: GraphView,
    transitions: list[ShownTransition],
    structure: Structure,
    first: dict[str, dict[int, int]],
    overall: Rate,
) -> set[str]:
    """The states of cycles that no transition leaves, judged together."""
    dead: set[str] = set()
    for cycle in map(set, structure.cycles):
        if not any(move.source in cycle and move.target not in cycle for move in transitions):
            runs = as_runs({run for state in cycle for run in first.get(state, ())})
            if is_dead_end(view.outcomes.failure_rate(runs), overall):
                dead |= cycle
    return dead


def _counted_transitions(view: GraphView) -> list[Transition]:
    routes = (route for route, counted in zip(view.routes, view.outcomes.counted, strict=True) if counted)
    moves = Counter(move for route in routes for move in pairwise(route))
    return [Transition(source, "", target, weight) for (source, target), weight in moves.items()]
