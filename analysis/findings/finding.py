"""Findings: the suspects that rank highest, each with its figures and a typical way to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from agent_reach.analysis.findings.ranking import Assessment, Tier, rank, unranked
from agent_reach.analysis.findings.suspects import SOURCES
from agent_reach.analysis.findings.suspects.causes import sure_causes
from agent_reach.analysis.findings.suspects.suspect import Detail, Suspect
from agent_reach.analysis.outcomes import Runs, as_runs
from agent_reach.analysis.rates import Rate
from agent_reach.analysis.view import GraphView, by_typicality
from agent_reach.checks.checker import FLAG_KINDS
from agent_reach.reducer.lexical import words

_LEAD_IN = 5
_OF_A_DECISION = FLAG_KINDS | {"dropped_message", "stuck_loop", "tool_error"}


@dataclass(frozen=True)
class Finding:
    """One thing to fix.

    `first` maps each of its runs to the stop where the run meets it. `accounts_for` estimates the failures
    beyond those of comparable runs, where there are any to compare with. `p_value` is corrected for the
    number of suspects. `path` is a typical way to it, and `also` holds the titles merged into it.
    `request` is what the user had last said, where most of its runs agree on that. `details` are its
    commonest forms, and `stands_for` holds the ids of the suspects merged into it.
    """

    id: str
    kind: str
    title: str
    advice: str
    significant: bool
    p_value: float | None
    accounts_for: float | None
    runs: Runs
    first: dict[int, int]
    failure: Rate
    elsewhere: Rate
    state: str
    path: tuple[str, ...]
    also: tuple[str, ...]
    request: str | None
    tier: Tier
    tool: str | None
    argument: str | None
    details: tuple[Detail, ...]
    stands_for: frozenset[str]

    @property
    def sure(self) -> bool:
        """Whether it is made of sure causes."""
        return self.tier == Tier.SURE

    def opens_at(self, run: int) -> int:
        """The stop at which to open a run. What a decision did is met at the stop after it."""
        return max(0, self.first[run] - (self.sure or self.kind in _OF_A_DECISION))

    @property
    def lead(self) -> bool:
        return self.tier == Tier.LEAD


def find(view: GraphView) -> list[Finding]:
    """Most worth fixing first."""
    ranked = rank(view, sure_causes(view), [source(view) for source in SOURCES])
    return [_finding(view, assessed) for assessed in ranked]


def finding_of(view: GraphView, suspect: Suspect) -> Finding:
    """For a suspect that must be shown though it is not among the best, such as one that has come back."""
    return _finding(view, unranked(view, suspect))


def _finding(view: GraphView, assessed: Assessment) -> Finding:
    suspect, outcomes = assessed.suspect, view.outcomes
    runs = as_runs(sorted(assessed.runs))
    state, path = _typical_way(
        view, suspect, [run for run in runs.tolist() if outcomes.failed[run]] or runs.tolist()
    )
    return Finding(
        id=suspect.id,
        kind=suspect.kind,
        title=_title(assessed),
        advice=suspect.advice,
        significant=assessed.significant,
        p_value=assessed.p_value,
        accounts_for=assessed.accounts_for,
        runs=runs,
        first=dict(suspect.first),
        failure=outcomes.failure_rate(runs),
        elsewhere=outcomes.failure_rate(np.setdiff1d(np.arange(len(view.trajectories)), runs)),
        state=state,
        path=path,
        also=_other_titles(assessed),
        request=None if suspect.kind == "request" else _usual_request(view, suspect),
        tier=assessed.tier,
        tool=suspect.tool,
        argument=suspect.argument,
        details=suspect.details,
        stands_for=frozenset(other.suspect.id for other in assessed.merged),
    )


def _title(assessed: Assessment) -> str:
    """Values that mark the very same runs are all named, since the runs cannot tell which of them matters."""
    marks = [
        other.suspect.mark for other in assessed.merged if other.suspect.mark and other.runs == assessed.runs
    ]
    is_marked = marks and (assessed.suspect.mark or assessed.tier == Tier.SURE)
    others = [mark for mark in marks if not assessed.suspect.title.endswith(mark.partition(" ")[2])][:3]
    return assessed.suspect.title + f" (the same runs have {' and '.join(others)})" * bool(
        is_marked and others
    )


def _other_titles(assessed: Assessment) -> tuple[str, ...]:
    """One for each other kind, the plainest first."""
    titles: dict[str, str] = {}
    for other in sorted(assessed.merged, key=lambda other: (not other.suspect.defect, other.order)):
        if other.suspect.kind != assessed.suspect.kind or other.suspect.defect:
            titles.setdefault(
                other.suspect.id if other.suspect.defect else other.suspect.kind, other.suspect.title
            )
    return tuple(titles.values())[:4]


def _usual_request(view: GraphView, suspect: Suspect) -> str | None:
    heard: Counter[str] = Counter()
    for run, stop in suspect.first.items():
        earlier = zip(view.routes[run][:stop], view.trajectories[run].path.stops, strict=False)
        heard.update([each.gist for state, each in earlier if view.signatures[state].event == "user"][-1:])
    usual = next(iter(by_typicality(heard)), "")
    spelled = words(usual)
    alike = sum(
        count for gist, count in heard.items() if 2 * len(spelled & words(gist)) > len(spelled | words(gist))
    )
    return usual if 2 * alike > len(suspect.first) else None


def _typical_way(view: GraphView, suspect: Suspect, runs: Sequence[int]) -> tuple[str, tuple[str, ...]]:
    """Where most of its runs meet it, and the stretch around that which shares most with the others'."""
    met = Counter(view.routes[run][suspect.first[run]] for run in runs)
    # By signature first, or several kinds of error would each lose to one kind of result.
    signature = Counter(view.signatures[each] for each in met.elements()).most_common(1)[0][0]
    state = next(each for each, _ in met.most_common() if view.signatures[each] == signature)
    ways = []
    for run in runs:
        stop, route = suspect.first[run], view.routes[run]
        if route[stop] == state:
            lead_in = [each for each, _ in groupby(route[: stop + 1])][-_LEAD_IN - 1 :]
            ways.append((*lead_in, *route[stop + 1 : stop + 2]))
    seen = Counter(each for way in ways for each in set(way))
    return state, max(ways, key=lambda way: sum(seen[each] for each in set(way)) / len(set(way)) ** 0.5)
