"""Values that mark a group of runs: an argument of a call, the model, or a field of the metadata."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from agent_reach.analysis.causes.sentences import spelled
from agent_reach.analysis.findings.suspects.suspect import Suspect, first_meetings
from agent_reach.analysis.view import GraphView

# Such a field records how the run came out, so it goes with failure and explains nothing.
_OUTCOME = re.compile(
    r"reward|score|success|fail|error|verdict|label|result|outcome|resolved|passed|correct|mistake|grade|rating"
    r"|feedback|status|reason|expected|^agent_reach|^trial$",
    re.I,
)


def arguments(view: GraphView) -> Iterator[Suspect]:
    met = first_meetings(
        ((each.tool, each.argument, spelled(each.value)), run, each.decision + 1)
        for run, trajectory in enumerate(view.trajectories)
        for each in trajectory.checked.values
    )
    values = Counter((tool, name) for tool, name, _ in met)
    for (tool, name, value), first in met.items():
        # An argument that never changes says no more than that the tool was called.
        if values[tool, name] > 1 and len(first) > 1:
            yield Suspect(
                "argument_value",
                ("argument", tool, name, value),
                f"The agent calls {tool} with {name} {value}",
                "Check whether this value is right for these tasks. If not, say in the tool's description how to "
                "choose it.",
                first,
                tool=tool,
                argument=name,
                mark=f"{name} {value}",
            )


def metadata(view: GraphView) -> Iterator[Suspect]:
    met = first_meetings(
        ((name, value), run, 0)
        for run, trajectory in enumerate(view.trajectories)
        for name, value in (("model", trajectory.model), *trajectory.metadata.items())
        if value
    )
    for (name, value), first in met.items():
        if len(first) > 1 and not _OUTCOME.search(name):
            yield Suspect(
                "metadata",
                ("metadata", name, value),
                f"Runs with {name} {spelled(value)}",
                "Look for what is set up differently for these runs, or whether they get other tasks.",
                first,
                timed=False,
                mark=f"{name} {spelled(value)}",
            )
