"""A set of runs on the folded states: what every part of the analysis reads."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from agent_reach.analysis.causes.explaining import Explained, explained, find_causes
from agent_reach.analysis.outcomes import Outcomes, judge
from agent_reach.analysis.risk.estimate import Estimate, estimate, sample_size
from agent_reach.analysis.risk.risks import Risks, risks_of
from agent_reach.analysis.risk.sources import Sources
from agent_reach.graph import Cause, Signature, State, Step, Trajectory, Wording
from agent_reach.model import FAILED_STATUSES
from agent_reach.reducer.captions import caption, is_shape
from agent_reach.reducer.fold import other_id
from agent_reach.reducer.lexical import words

_COMPARED_GISTS = 40

FAILED_SUFFIX = " (failed)"


@dataclass(frozen=True)
class GraphView:
    """`routes` holds each trajectory's shown states. `gists` lists a shown state's gists, most typical first."""

    trajectories: Sequence[Trajectory]
    outcomes: Outcomes
    states: Sequence[State]
    wordings: Sequence[Wording]
    shown: Mapping[str, str]
    routes: Sequence[tuple[str, ...]]
    signatures: Mapping[str, Signature]
    gists: Mapping[str, list[str]]
    captions: Mapping[str, str]
    others: Sequence[Trajectory] = ()
    """Runs of the project that a filter left out, and that causes may still be found by."""
    names: Mapping[str, str] = field(default_factory=dict)
    """What people have called states. `captions` shows these already."""
    sources: Sources = field(default_factory=Sources)

    def named(self, names: Mapping[str, str]) -> GraphView:
        return replace(self, captions={**self.captions, **names}, names=names) if names else self

    def own_caption(self, state: str, gist: str) -> str:
        """For showing beside particular runs: their own words, where the state's caption may quote another run."""
        return self.names.get(state) or caption(self.signatures[state], gist)

    @cached_property
    def risks(self) -> Risks:
        return risks_of(self.trajectories)

    @cached_property
    def estimate(self) -> Estimate | None:
        """Without a random sample there is none, and no risk is worked out."""
        runs = self.trajectories
        if not self.sources.drawn:
            return None
        verdicts = self.sources.without_judge(runs, [run.verdict for run in runs])
        size = sample_size(verdicts, [run.key in self.sources.drawn for run in runs])
        return estimate(verdicts, size, self.risks.chances)

    @cached_property
    def causes(self) -> list[Cause | None]:
        return find_causes(self.trajectories, self.outcomes.failed.tolist(), self.others)

    @cached_property
    def explained(self) -> Explained:
        return explained(self.causes, self.outcomes.failed.tolist())

    @cached_property
    def call_counts(self) -> np.ndarray:
        """A row for each trajectory: its successful calls, and its failed ones."""
        rows = []
        for trajectory in self.trajectories:
            failed = [
                call.status in FAILED_STATUSES
                for step in trajectory.path.steps
                for call in step.calls
                if call.status
            ]
            rows.append((failed.count(False), failed.count(True)))
        return np.array(rows, int).reshape(-1, 2)


def make_view(
    trajectories: Sequence[Trajectory],
    states: Sequence[State],
    wordings: Sequence[Wording],
    shown: Mapping[str, str],
) -> GraphView:
    routes = [tuple([shown[stop.state] for stop in trajectory.path.stops]) for trajectory in trajectories]
    members: defaultdict[str, Counter[str]] = defaultdict(Counter)
    before: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for trajectory, route in zip(trajectories, routes, strict=True):
        for state, stop in zip(route, trajectory.path.stops, strict=True):
            members[state][stop.gist] += 1
        # The last tool action before the one that a state's caption already names.
        earlier = ""
        for state, step in zip(route[1:], trajectory.path.steps, strict=True):
            before[state][earlier] += 1
            earlier = step.action if step.calls else earlier
    signatures = {shown[state.id]: state.signature for state in states if shown.get(state.id) in members}
    gists = {state: by_typicality(counts) for state, counts in members.items()}
    captions = _captions(signatures, gists, members, before)
    return GraphView(
        trajectories, judge(trajectories), states, wordings, shown, routes, signatures, gists, captions
    )


def by_typicality(counts: Counter[str]) -> list[str]:
    """The commoner gists, ordered by how much of their wording the others share."""
    common = sorted(counts, key=lambda gist: (-counts[gist], len(gist), gist))[:_COMPARED_GISTS]
    spelled = {gist: words(gist) or frozenset([gist]) for gist in common}

    def closeness(gist: str) -> float:
        own = spelled[gist]
        return sum(counts[other] * len(own & theirs) / len(own | theirs) for other, theirs in spelled.items())

    return sorted(common, key=closeness, reverse=True)


def _captions(
    signatures: Mapping[str, Signature],
    gists: Mapping[str, list[str]],
    members: Mapping[str, Counter[str]],
    before: Mapping[str, Counter[str]],
) -> dict[str, str]:
    """Each state is named after its most typical member, and no two get the same name."""
    alike: defaultdict[str, list[str]] = defaultdict(list)
    siblings = Counter(signatures.values())
    for state in sorted(signatures, key=lambda state: (-members[state].total(), state)):
        signature, gist = signatures[state], gists[state][0]
        if 2 * members[state][gist] <= members[state].total():
            if state == other_id(signature):
                gist = "(something else)" if siblings[signature] > 1 else "(various)"
            elif signature.event in ("result", "message") and not is_shape(gist):
                gist = f"e.g. {gist}"
        alike[caption(signature, gist)].append(state)
    captions = {}
    for name, states in alike.items():
        used: Counter[str] = Counter()
        earlier = {state: before[state].most_common(1)[0][0] if before.get(state) else "" for state in states}
        for state in states:
            full = name
            if len(set(earlier.values())) > 1:
                full += f" (after {earlier[state]})" if earlier[state] else " (before other tools)"
            used[full] += 1
            captions[state] = full if used[full] == 1 else f"{full} #{used[full]}"
    return captions


def step_name(step: Step) -> str:
    """An action with how it went, such as "find_order (failed)"."""
    for call in step.calls:
        if call.status in FAILED_STATUSES:
            return step.action + FAILED_SUFFIX
    return step.action if step.calls or not step.agent else f"{step.agent} {step.action}"
