"""The cause that a run's expected calls or its nearest good trial show."""

from __future__ import annotations

import re
from typing import NamedTuple

from agent_reach.analysis.causes import sentences
from agent_reach.analysis.causes.good_trials import GoodTrials
from agent_reach.analysis.causes.matching import Difference, Reference, differences, expected_reference
from agent_reach.graph import Cause, Trajectory

_IDENTIFIER = re.compile(r"(?:^|_)id$|[a-z]Id$", re.I)


class Contrast(NamedTuple):
    """A run beside its reference. `firm` holds each difference that can be blamed, with the parts that can."""

    reference: Reference
    differences: list[Difference]
    firm: list[tuple[Difference, list[str | None]]]


def contrast(run: Trajectory, good: GoodTrials) -> Contrast | None:
    """None where the run has neither expected calls nor a good trial."""
    expected = expected_reference(run.checked)
    contrasts = []
    for reference in [expected] if expected else good.of(run.task_id):
        found = differences(run.checked, reference)
        firm = [(each, parts) for each in found if (parts := good.firm_parts(run.task_id, each, reference))]
        contrasts.append(Contrast(reference, found, firm))
    return min(contrasts, key=_distance, default=None)


def cause_by_reference(run: Trajectory, found: Contrast, good: GoodTrials) -> Cause | None:
    """The earliest firm difference. Failing that the earliest other, unless good runs differ in that way too."""
    if found.firm:
        difference, parts = found.firm[0]
        return _cause(run, found, difference, parts, good, is_sure=True)
    for difference in found.differences:
        names: list[str | None] = [*difference.gaps] or [None]
        if parts := [name for name in names if not good.is_free(run.task_id, difference.tool, name)]:
            # All that sets the run apart from its expected calls is a cause. One trial's wording is only a hint.
            return _cause(run, found, difference, parts, good, is_sure=found.reference.trial is None)
    return None


def _distance(found: Contrast) -> tuple[int, int, int]:
    return len(found.firm), sum(len(parts) for _, parts in found.firm), len(found.differences)


def _cause(
    run: Trajectory,
    found: Contrast,
    difference: Difference,
    parts: list[str | None],
    good: GoodTrials,
    *,
    is_sure: bool,
) -> Cause:
    reference = found.reference
    argument = given = needed = circumstance = None
    skipped = good.look_up_left_out(run, difference.made.decision if difference.made else None)
    if difference.kind == "wrong_argument":
        argument = _leading_argument(difference, [name for name in parts if name is not None])
        text, given, needed = sentences.wrong_argument(difference, argument, reference)
        circumstance = sentences.how_it_differs(difference, argument, run)
    elif difference.kind == "extra_call":
        used = {write.tool for write in run.checked.effects}
        lacking = [
            each.tool for each in found.differences if each.kind == "missing_call" and each.tool not in used
        ]
        text, circumstance = sentences.extra_call(difference, run, reference, lacking)
    else:
        text, circumstance = sentences.missing_call(difference, run, reference, skipped)
    if skipped and difference.kind != "missing_call":
        text += f" It had {sentences.skipping(skipped)}."
        circumstance = circumstance if circumstance == sentences.MADE_UP else sentences.skipping(skipped)
    return Cause(
        kind=difference.kind,
        decision=difference.made.decision if difference.made else None,
        tool=difference.tool,
        argument=argument,
        evidence=("trials" if reference.trial else "expected") if is_sure else "guess",
        text=text,
        trial=reference.trial.key if reference.trial else None,
        given=given,
        needed=needed,
        circumstance=circumstance,
        skipped=skipped,
    )


def _leading_argument(difference: Difference, names: list[str]) -> str:
    """A call that opens with the wrong id is about the wrong thing, and its other arguments follow from that."""
    if _IDENTIFIER.search(names[0]):
        return names[0]
    return min(names, key=lambda name: ("value", "text", "detail").index(difference.gaps[name]))
