"""Lays people's renames and finding marks over an analysis, which need not be made again for them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

from agent_reach.analysis.findings.finding import Finding
from agent_reach.analysis.findings.following import followed
from agent_reach.analysis.marks import state_names, with_names
from agent_reach.store.marks import Mark
from agent_reach.webapp.cached_analysis import CachedAnalysis

_DEFECTS = ("stuck_loop", "tool_error", "ending")


class Standing(NamedTuple):
    """Where a finding stands. `since` counts its runs that started after it was marked fixed."""

    finding: Finding
    first_seen: float
    last_seen: float
    status: Literal["open", "ignored", "fixed", "returned"]
    mark: Mark | None = None
    since: int = 0


def with_marks(shown: CachedAnalysis, marks: Iterable[Mark]) -> CachedAnalysis:
    by_subject = {mark.subject: mark for mark in marks}
    names = tuple(sorted(state_names(shown.analysis, by_subject.values()).items()))
    analysis = shown.keep(("renamed", names), lambda: with_names(shown.analysis, dict(names)))
    on_findings = tuple(mark for mark in by_subject.values() if mark.kind != "name")
    heirs = shown.keep(
        ("heirs", on_findings), lambda: followed(analysis.view, analysis.findings, on_findings)
    )
    # A mark that has followed its runs is shown only where they now are.
    unmoved = {subject: mark for subject, mark in by_subject.items() if mark not in heirs.values()}
    return replace(shown, analysis=analysis, names=names, marks=heirs | unmoved)


def standing(shown: CachedAnalysis, finding: Finding) -> Standing:
    """A finding has returned if a later run shows it and, unless it is a defect in itself, did not succeed."""
    started = shown.facts.index.started
    mark = shown.marks.get(finding.id)
    seen = shown.keep(
        ("seen", finding.id), lambda: (float(started[finding.runs].min()), float(started[finding.runs].max()))
    )
    if not mark or mark.kind != "fixed":
        return Standing(finding, *seen, "ignored" if mark else "open", mark)
    later = finding.runs[started[finding.runs] > mark.time]
    if finding.kind not in _DEFECTS:
        later = later[~shown.facts.index.succeeded[later]]
    return Standing(finding, *seen, "returned" if len(later) else "fixed", mark, len(later))


def to_fix(shown: CachedAnalysis) -> list[Standing]:
    """The findings that are not marked, after any that have returned."""
    standings = [standing(shown, finding) for finding in shown.analysis.findings]
    return [each for status in ("returned", "open") for each in standings if each.status == status]
