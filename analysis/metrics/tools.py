"""How each tool is used, and which states and user messages set it off."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from agent_reach.analysis.view import GraphView
from agent_reach.graph import WriteBasis
from agent_reach.model import FAILED_STATUSES


@dataclass
class ToolUse:
    """`states` counts its calls by shown state, and `requests` by the gist of the latest user message.

    `writes` counts its calls that are writes, and `write_basis` says what marked the first of them as one.
    """

    calls: int = 0
    errors: int = 0
    offered_in: int = 0
    writes: int = 0
    refused_writes: int = 0
    write_basis: WriteBasis | None = None
    runs: set[int] = field(default_factory=set)
    states: Counter[str] = field(default_factory=Counter)
    requests: Counter[str] = field(default_factory=Counter)


def tool_use(view: GraphView) -> dict[str, ToolUse]:
    """The most called first. A tool that was offered but never used has no calls."""
    tools: defaultdict[str, ToolUse] = defaultdict(ToolUse)
    for run, (trajectory, route) in enumerate(zip(view.trajectories, view.routes, strict=True)):
        for name in trajectory.tools:
            tools[name].offered_in += 1
        for write in trajectory.checked.writes:
            use = tools[write.tool]
            use.writes += 1
            use.refused_writes += write.refusal is not None
            use.write_basis = use.write_basis or write.basis
        request = ""
        for state, stop, step in zip(route, trajectory.path.stops, trajectory.path.steps, strict=False):
            if view.signatures[state].event in ("user", "message"):
                request = stop.gist
            for call in step.calls:
                use = tools[call.tool]
                use.calls += 1
                use.errors += call.status in FAILED_STATUSES
                use.runs.add(run)
                use.states[state] += 1
                if request:
                    use.requests[request] += 1
    return dict(sorted(tools.items(), key=lambda item: (-item[1].calls, item[0])))
