"""Ranks suspects by the failures they could account for, and merges those that are the same runs seen twice."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from agent_reach.analysis.findings.association import Association, Column, RiskDifference
from agent_reach.analysis.findings.suspects.suspect import Suspect
from agent_reach.analysis.outcomes import as_runs
from agent_reach.analysis.rates import Rate
from agent_reach.analysis.view import GraphView
from agent_reach.reducer.fold import WELL_VISITED

ALPHA = 0.05
MOST_FINDINGS = 15
_SHORTLIST = 150
_SAME_RUNS = 0.6
_SAME_FINDING = 0.7
_FEWEST_FOR_A_LEAD = 8
_FEWEST_TASKS = 3
_CAUTION = 2.15  # In standard errors.
_CAUTION_FOR_DEFECTS = 1.0
_EVIDENT = 2.5
_PRESUMED = 0.1
_UNCOMPARED_PLACE = 0.25


@dataclass(eq=False)
class Assessment:
    """A suspect with the evidence on it. Without an `effect`, there was nothing to compare its runs with."""

    suspect: Suspect
    order: int
    runs: frozenset[int]
    counted: int
    failed: int
    effect: RiskDifference | None = None
    least_rate: float = 0.0
    p_value: float | None = None
    merged: list[Assessment] = field(default_factory=list)

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value <= ALPHA

    def score(self, effect: RiskDifference | None, overall: Rate) -> float:
        """A cautious count of the failures it accounts for.

        The best of hundreds of suspects is partly luck, so they give up more than the few defects do. What
        nearly every run meets singles nothing out, and is marked down to match. A defect is presumed to
        account for a small part of its failures, and more of its raw excess, even where the runs cannot show it.
        """
        if effect is None:
            # Good runs may circle and stop in the same places, and there are none here to tell.
            return self.failed * (_UNCOMPARED_PLACE if self.suspect.kind in ("cycle", "dead_end") else 1)
        caution = _CAUTION_FOR_DEFECTS if self.suspect.defect else _CAUTION
        failures = min(self.failed, (effect.rise - caution * effect.error) * self.counted)
        if effect.rise > _EVIDENT * effect.error:
            # Comparing within tasks discounts a fault that happened to fall on hard ones.
            failures = max(failures, (self.least_rate - overall.hits / overall.total) * self.counted * 2 / 3)
        shown = failures * (1 - self.counted / overall.total) ** 2 if self.counted >= WELL_VISITED else 0.0
        presumed = _PRESUMED * (
            self.failed + 2 * max(0, self.failed - self.counted * overall.hits / overall.total)
        )
        if self.effect and self.effect.rise <= 0:
            presumed /= 2
        return max(shown, presumed) if self.suspect.defect else shown


def rank(view: GraphView, suspects: Iterable[Suspect]) -> list[Assessment]:
    association = Association(view)
    return _choose(view, association, _weigh(view, association, suspects))


def _weigh(view: GraphView, association: Association, suspects: Iterable[Suspect]) -> list[Assessment]:
    outcomes = view.outcomes
    overall = outcomes.failure_rate()
    total, failures = overall.total, overall.hits
    distinct: dict[frozenset[int], Assessment] = {}
    # Of suspects with the same runs the first stands for the rest, and only a defect is always listed.
    for order, suspect in sorted(enumerate(suspects), key=lambda each: not each[1].defect):
        if len(suspect.first) >= (1 if suspect.defect else WELL_VISITED):
            runs, members = as_runs(suspect.first), frozenset(suspect.first)
            case = Assessment(
                suspect, order, members, int(outcomes.counted[runs].sum()), int(outcomes.failed[runs].sum())
            )
            if (same := distinct.setdefault(members, case)) is not case:
                same.merged.append(case)
    tested = sum(case.counted >= WELL_VISITED for case in distinct.values())

    cases = []
    for case in distinct.values():
        suspect = case.suspect
        by_definition = suspect.is_trouble and outcomes.basis != "verdicts"
        if not 0 < failures < total or by_definition or case.counted == total:
            cases += [case] * suspect.defect
            continue
        exposure = _exposure(association, suspect)
        case.effect = association.first_effect(exposure, case.counted)
        fails_more = case.failed * total > failures * case.counted
        tasks = len(set(outcomes.tasks[as_runs(case.runs)].tolist()))
        fails_more &= tasks >= min(_FEWEST_TASKS, int(outcomes.tasks.max()) + 1)
        if fails_more and case.counted >= WELL_VISITED:
            case.least_rate = outcomes.failure_rate(as_runs(case.runs)).low
            case.p_value = min(1.0, tested * case.effect.p_value)
        # Among hundreds of suspects, some handful of runs always happens to fail together.
        is_lead = fails_more and (case.significant or case.counted >= _FEWEST_FOR_A_LEAD)
        if suspect.defect or (is_lead and case.score(case.effect, overall) > 0):
            cases.append(case)
    return cases


def _choose(view: GraphView, association: Association, cases: list[Assessment]) -> list[Assessment]:
    """Take the best, then judge the rest on the failures that it leaves unexplained."""
    overall = view.outcomes.failure_rate()
    cases.sort(key=lambda case: (-case.score(case.effect, overall), -len(case.runs), case.order))
    waiting = cases[:_SHORTLIST] + [case for case in cases[_SHORTLIST:] if case.suspect.defect][:_SHORTLIST]
    exposures = {case: _exposure(association, case.suspect) for case in waiting if case.failed}
    unexplained: Column = association.surprise
    chosen: list[Assessment] = []

    def standing(case: Assessment) -> tuple[float, int, int]:
        effect = association.effect(exposures[case], unexplained) if case.effect and case.failed else None
        score = min(case.score(effect, overall), case.score(case.effect, overall))
        return max(score, 0.0), case.failed, len(case.runs)

    while waiting and len(chosen) < MOST_FINDINGS:
        standings = {case: standing(case) for case in waiting}
        waiting = [case for case in waiting if case.suspect.defect or standings[case][0] > 0]
        if not waiting:
            break
        best = max(waiting, key=standings.__getitem__)
        alike = [case for case in waiting if _stands_for(case, best, standings)]
        plainest = min(alike, key=lambda case: case.order).suspect.kind
        best = max((case for case in alike if case.suspect.kind == plainest), key=standings.__getitem__)
        twins = [case for case in waiting if case is not best and _is_twin(case, best)]
        best.merged += twins
        waiting = [case for case in waiting if case is not best and case not in twins]
        chosen.append(best)
        if best.failed:
            rise = association.effect(exposures[best], unexplained).rise
            unexplained = unexplained - max(rise, 0.0) * exposures[best]
    return chosen


def _stands_for(
    case: Assessment, best: Assessment, standings: dict[Assessment, tuple[float, int, int]]
) -> bool:
    """Whether `case` says nearly what `best` does, so that whichever is plainer can give the title."""
    as_strong = standings[case][0] >= 0.7 * standings[best][0] and case.significant >= best.significant
    as_plain = case.suspect.defect >= best.suspect.defect
    return case is best or (as_strong and as_plain and _overlap(case, best) >= _SAME_FINDING)


def _exposure(association: Association, suspect: Suspect) -> Column:
    return association.exposure(suspect.onset or suspect.first, timed=suspect.timed)


def _is_twin(case: Assessment, best: Assessment) -> bool:
    """A defect of another kind needs its own fix, so it is merged only where the runs are all but the same."""
    apart = case.suspect.defect and case.suspect.kind != best.suspect.kind
    return _overlap(case, best) >= (0.9 if apart else _SAME_RUNS)


def _overlap(one: Assessment, other: Assessment) -> float:
    shared = len(one.runs & other.runs)
    return shared / (len(one.runs) + len(other.runs) - shared)
