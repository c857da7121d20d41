"""Chooses the failed runs that become seeds, and finds where each went wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agent_reach.analysis.findings.finding import Finding
from agent_reach.analysis.findings.suspects.suspect import first_meetings
from agent_reach.analysis.metrics.agents import messages_in
from agent_reach.analysis.metrics.states import is_dead_end
from agent_reach.analysis.outcomes import as_runs
from agent_reach.analysis.project import ProjectAnalysis
from agent_reach.analysis.view import GraphView
from agent_reach.graph import Signature
from agent_reach.model import FAILED_STATUSES
from agent_reach.reducer.captions import caption
from agent_reach.reducer.lexical import words

TrapKind = Literal["stuck_loop", "dropped_message", "dead_end", "ending"]

_ALIKE = 0.6
_MOST_COMPARED = 300
_MOSTLY = 0.8


class Trap(NamedTuple):
    """What a replay must not walk into. `decision` is the index of the step that led there."""

    kind: TrapKind | None
    decision: int
    description: str


@dataclass
class SeedChoice:
    """One failed run that stands for `merged`, itself included."""

    run: int
    finding: Finding | None
    failure_path: str
    trap: Trap
    request: str
    merged: list[int] = field(default_factory=list)


def choose_cases(analysis: ProjectAnalysis, limit: int | None = None) -> list[SeedChoice]:
    """The first cases cover every failure path and finding, and `limit` never cuts into those."""
    view = analysis.view
    dead_ends = _dead_ends(view)
    ranks = {finding.id: rank for rank, finding in enumerate(analysis.findings)}
    groups: defaultdict[tuple[str, str, str], _Merging] = defaultdict(_Merging)
    tasks = view.outcomes.tasks.tolist()
    for path in analysis.failure_paths:
        # The shortest run of a kind is the cheapest to replay and the easiest to read.
        for run in sorted(
            path.runs.tolist(), key=lambda run: (len(view.routes[run]), view.trajectories[run].key)
        ):
            finding = next((each for each in analysis.findings if run in each.first), None)
            trap = _trap(view, run, finding, dead_ends)
            case = SeedChoice(run, finding, path.id, trap, view.trajectories[run].path.stops[0].gist, [run])
            groups[path.id, finding.id if finding else "", trap.kind or ""].add(case, tasks[run])

    def importance(case: SeedChoice) -> tuple[int, int]:
        return ranks[case.finding.id] if case.finding else len(ranks), -len(case.merged)

    needed, rest = [], []
    paths: Counter[str] = Counter()
    findings: set[str | None] = set()
    for case in sorted((case for group in groups.values() for case in group.cases), key=importance):
        finding_id = case.finding.id if case.finding else None
        if paths[case.failure_path] and finding_id in findings:
            rest.append((paths[case.failure_path], case))
        else:
            needed.append(case)
        paths[case.failure_path] += 1
        findings.add(finding_id)
    in_turn = [case for _, case in sorted(rest, key=lambda each: each[0])]
    return needed + in_turn[: None if limit is None else max(0, limit - len(needed))]


class _Merging:
    """Merges a case into an earlier one of the same task, or with the same trap and an alike request."""

    def __init__(self) -> None:
        self.cases: list[SeedChoice] = []
        self._by_task: dict[int, SeedChoice] = {}
        self._by_request: dict[tuple[str, str], SeedChoice] = {}

    def add(self, case: SeedChoice, task: int) -> None:
        asked = (case.trap.description, case.request)
        if task not in self._by_task and asked not in self._by_request:
            self._by_request[asked] = self._alike(case) or case
        if (same := self._by_task.get(task) or self._by_request[asked]) is case:
            self.cases.append(case)
            self._by_task[task] = case
        else:
            same.merged.append(case.run)

    def _alike(self, case: SeedChoice) -> SeedChoice | None:
        trapped = (
            each for each in self.cases[-_MOST_COMPARED:] if each.trap.description == case.trap.description
        )
        return next((each for each in trapped if worded_alike(each.request, case.request)), None)


def worded_alike(one: str, other: str) -> bool:
    if one == other:
        return True
    left, right = words(one), words(other)
    return len(left & right) > _ALIKE * len(left | right)


def _dead_ends(view: GraphView) -> set[tuple[Signature, str]]:
    """Results and replies that few runs recover from.

    These are narrower than states, so a replay can tell them without an embedder. What the user says is left
    out, because a mended agent has to hear it too.
    """
    overall = view.outcomes.failure_rate()
    met = first_meetings(
        ((view.signatures[state], stop.gist), run, 0)
        for run, (trajectory, route) in enumerate(zip(view.trajectories, view.routes, strict=True))
        for state, stop in zip(route[1:], trajectory.path.stops[1:], strict=True)
        if view.signatures[state].event != "user"
    )
    dead = set()
    for (signature, gist), runs in met.items():
        if view.outcomes.failed[members := as_runs(runs)].any():
            failure = view.outcomes.failure_rate(members)
            fatal_error = signature.status in FAILED_STATUSES and failure.hits >= _MOSTLY * failure.total
            # A hard task's proper step goes with failure too, and a mended agent must be free to take it.
            never_right = failure.hits == failure.total and is_dead_end(failure, overall)
            if fatal_error or never_right:
                dead.add((signature, gist))
    return dead


def _trap(view: GraphView, run: int, finding: Finding | None, dead_ends: set[tuple[Signature, str]]) -> Trap:
    trajectory, route = view.trajectories[run], view.routes[run]
    steps = trajectory.path.steps
    for decision, step in enumerate(steps):
        if call := next(iter(step.looping), None):
            return Trap("stuck_loop", decision, f"a stuck loop on {call.action}")
    if dropped := [message for message in messages_in(steps) if message.drop]:
        met_at = finding.first[run] if finding and finding.kind == "dropped_message" else None
        if message := next((each for each in dropped if each.stop == met_at), None):
            description = f"a dropped message from {message.sender} to {message.addressee}"
            return Trap("dropped_message", message.stop - 1, description)
    for decision, (state, stop) in enumerate(zip(route[1:], trajectory.path.stops[1:], strict=True)):
        if (view.signatures[state], stop.gist) in dead_ends:
            return Trap("dead_end", decision, f"the dead end “{caption(view.signatures[state], stop.gist)}”")
    decision = max(0, (finding.first[run] if finding else len(steps)) - 1)
    if trajectory.ending in view.outcomes.bad_endings:
        return Trap("ending", decision, f"the ending {trajectory.ending}")
    return Trap(None, decision, "no dead end or loop")
