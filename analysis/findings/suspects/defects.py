"""What is wrong on its face: stuck loops, failed calls and bad endings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from agent_reach.analysis.findings.suspects.suspect import Detail, Suspect, first_meetings
from agent_reach.analysis.view import GraphView
from agent_reach.checks.loops import STUCK_REPEATS
from agent_reach.graph import MALFORMED_REPLY, Call

_ENDINGS = {
    "gave_up": (
        "The agent gives up",
        "Read what it says it cannot do: a tool, a permission or some context may be missing.",
    ),
    "handed_off": (
        "The agent hands off to a person",
        "Check whether it hands off tasks that it should finish itself.",
    ),
    "timeout": ("Runs time out", "Look at the last calls of these runs for the one that is slow."),
    "max_turns": ("Runs hit the turn limit", "Look for circling before the limit. Raising it seldom helps."),
    "error": ("Runs end in an error", "Catch the error, and let the agent see it so that it can recover."),
    "unfinished": (
        "The agent falls silent before it finishes",
        "Check for a crash, or a reply that is never sent.",
    ),
}
_RECURRING = 2
_FORMAT_ADVICE = "Read the refused replies in the examples, and show the required format in the prompt."
_TELLING_LENGTH = 100
_ERROR_ADVICE = (
    "Check the arguments in the examples. State the rule in the tool's description, or have the agent "
    "look up what it needs first."
)


def suspects(view: GraphView) -> Iterator[Suspect]:
    calls = [
        (call, run, stop)
        for run, trajectory in enumerate(view.trajectories)
        for stop, step in enumerate(trajectory.path.steps, 1)
        for call in step.calls or step.looping
        if call.error or call.repeat
    ]
    begun = first_meetings((call.action, run, stop) for call, run, stop in calls if call.repeat == 1)
    stuck = [(call, run, stop) for call, run, stop in calls if call.repeat == STUCK_REPEATS]
    for action, first in first_meetings((call.action, run, stop) for call, run, stop in stuck).items():
        errors = Counter(call.error for call, _, _ in stuck if call.action == action)
        error, count = errors.most_common(1)[0]
        answer = f"“{error}”" if error and 2 * count > errors.total() else "the same result"
        if answer == "the same result" and 2 * errors[None] < errors.total():
            answer = "the same error"
        what, change = f"{action} call and keeps getting {answer}", "change its arguments, ask"
        if action == MALFORMED_REPLY:
            what, change = "reply, which the harness refuses", "try another format"
        if not any(call.tool for call, _, _ in stuck if call.action == action):
            said = action.replace("message:", "message to ", 1)
            what, change = f"{said} and keeps getting the same answer", "try something else"
        yield Suspect(
            "stuck_loop",
            ("loop", action),
            f"Stuck loop: the agent repeats the same {what}",
            f"Nothing changes between tries. After a repeat, have the agent {change} or stop.",
            first,
            defect=True,
            is_trouble=True,
            onset=begun[action],
        )
    failed = [(call, run, stop) for call, run, stop in calls if call.error]
    by_error = first_meetings((_kind_of_error(call), run, stop) for call, run, stop in failed)
    wordings = Counter((_kind_of_error(call), call.error or "") for call, _, _ in failed)
    commonest = {kind: error for (kind, error), _ in reversed(wordings.most_common())}
    for (tool, error), first in by_error.items():
        if len(first) >= min(_RECURRING, len(view.trajectories) // 20):
            yield Suspect(
                "tool_error",
                ("error", tool, error),
                f"{_failing(tool)}: “{commonest[tool, error]}”",
                _FORMAT_ADVICE if tool == MALFORMED_REPLY else _ERROR_ADVICE,
                first,
                defect=True,
                details=_never_past(view, tool, first),
            )
    for tool, first in first_meetings((call.tool, run, stop) for call, run, stop in failed).items():
        sizes = Counter({commonest[kind]: len(runs) for kind, runs in by_error.items() if kind[0] == tool})
        # One error that covers most of them is the finding already.
        if len(sizes) > 1 and 2 * sizes.most_common(1)[0][1] < len(first):
            # Where most runs meet some error or other, as with a shell, that is how the tool is used.
            yield _various_errors(tool, sizes, first, defect=2 * len(first) <= len(view.trajectories))


def endings(view: GraphView) -> Iterator[Suspect]:
    ends = (
        (trajectory.ending, run, len(trajectory.path.steps))
        for run, trajectory in enumerate(view.trajectories)
    )
    for ending, first in first_meetings(ends).items():
        bad = ending in view.outcomes.bad_endings
        if bad or ending == "handed_off":
            yield Suspect(
                "ending",
                ("ending", ending),
                *_ENDINGS[ending],
                first,
                defect=bad,
                timed=False,
                is_trouble=bad,
            )


def _never_past(view: GraphView, tool: str, runs: Mapping[int, int]) -> tuple[Detail, ...]:
    """An error that a run got past is not why it failed, so the finding says how many did not."""
    name = tool.partition(":")[0]
    stuck = {
        run
        for run in runs
        for flag in view.trajectories[run].checked.flags
        if (flag.kind, flag.tool) == ("unrecovered_error", name)
    }
    ending = "on such a reply" if name == MALFORMED_REPLY else f"with {name} still failing"
    parts = ((stuck, f"ended {ending}"), (runs.keys() - stuck, "got past it"))
    return tuple(Detail(tuple(sorted(own)), text) for own, text in parts if own)


def _failing(tool: str) -> str:
    """A reply that the harness refused counts as a failed call, though the agent has no such tool."""
    return "The harness refuses the agent's reply" if tool == MALFORMED_REPLY else f"{tool} fails"


def _kind_of_error(call: Call) -> tuple[str, str]:
    """A bare exit code says nothing without the command, and a long error ends in what it quotes."""
    error = call.error or ""
    return call.action if error.lower().startswith("exit code") else call.tool, error[:_TELLING_LENGTH]


def _various_errors(tool: str, sizes: Counter[str], first: Mapping[int, int], *, defect: bool) -> Suspect:
    title = f"{_failing(tool)} in {len(sizes)} ways, most often “{sizes.most_common(1)[0][0]}”"
    return Suspect("tool_error", ("error", tool), title, _ERROR_ADVICE, first, defect=defect)
