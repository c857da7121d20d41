"""Places on the graph: a state, what is done there, circling back to it, and stopping at it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from agent_reach.analysis.findings.suspects.suspect import Suspect, doing, first_meetings
from agent_reach.analysis.metrics.states import is_dead_end
from agent_reach.analysis.outcomes import as_runs
from agent_reach.analysis.view import GraphView
from agent_reach.reducer.fold import WELL_VISITED, other_id

_CIRCLING = 3
_COMPARE = "Compare the examples with runs that pass this point and go well."


def suspects(view: GraphView) -> Iterator[Suspect]:
    overall = view.outcomes.failure_rate()
    # With no good runs to compare with, the places where bad ones circle or stop are all there is to show.
    uncompared = overall.hits == overall.total
    visits = ((state, run, stop) for run, route in enumerate(view.routes) for stop, state in enumerate(route))
    for state, first in first_meetings(visits).items():
        name = view.captions[state]
        if view.signatures[state].event == "user" and not view.signatures[state].action:
            advice = "These tasks go badly from the start. Check that the agent has the tools and instructions for them."
            yield Suspect(
                "request", ("state", state), f"Requests like “{view.gists[state][0]}”", advice, first
            )
        elif is_dead_end(view.outcomes.failure_rate(as_runs(first)), overall):
            advice = "Few runs recover from here. Give the agent a way out, or keep it from getting here."
            yield Suspect("dead_end", ("state", state), f"Dead end at “{name}”", advice, first)
        else:
            yield Suspect("state", ("state", state), f"Runs reach “{name}”", _COMPARE, first)

    for state, first in first_meetings(_returns(view)).items():
        if state == other_id(view.signatures[state]):
            continue  # Unlike situations are folded into it, so coming back is no circle.
        title = f"Runs keep coming back to “{view.captions[state]}”"
        advice = "Check whether each round brings the agent anything new, and cap the rounds if not."
        yield Suspect(
            "cycle", ("circle", state), title, advice, first, defect=uncompared, is_only_a_lead=uncompared
        )

    if uncompared:
        stops = ((route[-1], run, len(route) - 1) for run, route in enumerate(view.routes))
        for state, first in first_meetings(stops).items():
            title = f"Runs stop at “{view.captions[state]}”"
            yield Suspect(
                "dead_end",
                ("stop", state),
                title,
                "Read how they stop.",
                first,
                defect=True,
                timed=False,
                is_only_a_lead=True,
            )


def choices(view: GraphView) -> Iterator[Suspect]:
    """An action at a state, where runs did clearly better that chose otherwise there, or took it elsewhere."""
    taken = first_meetings(
        ((route[stop - 1], step.action), run, stop)
        for run, (trajectory, route) in enumerate(zip(view.trajectories, view.routes, strict=True))
        for stop, step in enumerate(trajectory.path.steps, 1)
    )
    deciding: defaultdict[str, set[int]] = defaultdict(set)
    taking: defaultdict[str, set[int]] = defaultdict(set)
    for (state, action), first in taken.items():
        deciding[state].update(first)
        taking[action].update(first)

    def fails_more(first: Mapping[int, int], others: set[int]) -> bool:
        theirs = view.outcomes.failure_rate(as_runs(others)).value
        return theirs is not None and view.outcomes.failure_rate(as_runs(first)).low > theirs

    candidates = sum(len(first) >= WELL_VISITED for first in taken.values())
    for (state, action), first in taken.items():
        if len(first) < WELL_VISITED or not fails_more(first, deciding[state] - first.keys()):
            continue
        elsewhere = taking[action] - first.keys()
        if len(elsewhere) < WELL_VISITED or fails_more(first, elsewhere):
            # An action that is taken nowhere else is the same finding, and keeps its id.
            key = ("choice", state, action) if elsewhere else ("action", action)
            title = f"After “{view.captions[state]}”, the agent {doing(action)}"
            yield Suspect("transition", key, title, _COMPARE, first, picked_from=candidates)


def _returns(view: GraphView) -> Iterator[tuple[str, int, int]]:
    for run, route in enumerate(view.routes):
        if len(route) - len(set(route)) >= _CIRCLING - 1:
            seen: Counter[str] = Counter()
            for stop, state in enumerate(route):
                seen[state] += 1
                if seen[state] == _CIRCLING:
                    yield state, run, stop
