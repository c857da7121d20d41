"""What the agent does and in what order: an action, a short stretch of actions, or a usual step left out."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from agent_reach.analysis.findings.suspects.suspect import Suspect, doing, first_meetings
from agent_reach.analysis.view import FAILED_SUFFIX, GraphView, step_name
from agent_reach.graph import REPLY

_USUAL = 0.75


def actions(view: GraphView) -> Iterator[Suspect]:
    first_taken = first_meetings(
        (step.action, run, stop)
        for run, trajectory in enumerate(view.trajectories)
        for stop, step in enumerate(trajectory.path.steps, 1)
        if step.action != REPLY
    )
    advice = (
        "Check in the examples whether this was the right thing to do, and what the agent made of the result."
    )
    for action, first in first_taken.items():
        yield Suspect(
            "action", ("action", action), f"The agent {doing(action)}", advice, first, is_only_a_lead=True
        )
    yield from _left_out(first_taken)


def stretches(view: GraphView) -> Iterator[Suspect]:
    for stretch, first in first_meetings(_stretches(view)).items():
        yield Suspect("stretch", ("stretch", *stretch), *_describe(stretch), first)


def _describe(stretch: tuple[str, ...]) -> tuple[str, str]:
    """A title and advice."""
    if len(set(stretch)) > 1:
        return (
            f"The agent goes {' → '.join(stretch)}",
            "Check in the examples whether these steps belong together, and in this order.",
        )
    times = "twice" if len(stretch) == 2 else "three times"
    if stretch[0].endswith(FAILED_SUFFIX):
        return (
            f"{stretch[0].removesuffix(FAILED_SUFFIX)} fails {times} in a row",
            "The agent does not learn from the error. Make it say what to try, or have the agent look that up.",
        )
    return (
        f"The agent takes the step {stretch[0]} {times} in a row",
        "Check in the examples whether each try brings the agent anything new.",
    )


def _stretches(view: GraphView) -> Iterator[tuple[tuple[str, ...], int, int]]:
    for run, trajectory in enumerate(view.trajectories):
        names = tuple(map(step_name, trajectory.path.steps))
        for stop in range(2, len(names) + 1):
            yield names[stop - 2 : stop], run, stop
            if stop > 2:
                yield names[stop - 3 : stop], run, stop


def _left_out(actions: dict[str, dict[int, int]]) -> Iterator[Suspect]:
    order: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
    for action, first in actions.items():
        for run, stop in first.items():
            order[run].append((stop, action))
    preceded = Counter(pair for taken in order.values() for pair in _ordered_pairs(sorted(taken)))
    for (usual, action), count in preceded.items():
        if _USUAL * len(actions[action]) <= count < len(actions[action]):
            first = {
                run: stop for run, stop in actions[action].items() if actions[usual].get(run, stop) >= stop
            }
            title = f"The agent {doing(action)} without {usual} first, unlike most runs"
            yield Suspect(
                "skipped_step", ("without", action, usual), title, f"Require {usual} before {action}.", first
            )


def _ordered_pairs(taken: Sequence[tuple[int, str]]) -> Iterator[tuple[str, str]]:
    for position, (_, later) in enumerate(taken):
        yield from ((earlier, later) for _, earlier in taken[:position])
