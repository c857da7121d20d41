"""Lays people's names for states over an analysis, which need not be made again for them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from agent_reach.analysis.findings.following import with_runs
from agent_reach.analysis.project import ProjectAnalysis, read_view
from agent_reach.store.marks import Mark
from agent_reach.store.protocol import Store


def renamed(analysis: ProjectAnalysis, marks: Iterable[Mark]) -> ProjectAnalysis:
    return with_names(analysis, state_names(analysis, marks))


def state_names(analysis: ProjectAnalysis, marks: Iterable[Mark]) -> dict[str, str]:
    """A named state that has since been folded lends its name, unless the state it joined has its own."""
    shown = analysis.view.shown
    given = sorted(
        (mark for mark in marks if mark.kind == "name"),
        key=lambda mark: (mark.subject in analysis.states, mark.time),
    )
    names = {shown.get(mark.subject, mark.subject): mark.text for mark in given}
    return {state: name for state, name in names.items() if state in analysis.states}


def with_names(analysis: ProjectAnalysis, names: Mapping[str, str]) -> ProjectAnalysis:
    if not names:
        return analysis
    quoted = {f"“{analysis.view.captions[state]}”": f"“{name}”" for state, name in names.items()}
    pattern = re.compile("|".join(map(re.escape, quoted)))

    def retitled(title: str) -> str:
        return pattern.sub(lambda match: quoted[match[0]], title)

    return replace(
        analysis,
        view=replace(analysis.view, captions={**analysis.view.captions, **names}),
        states={
            key: replace(state, caption=names[key]) if key in names else state
            for key, state in analysis.states.items()
        },
        findings=[
            replace(finding, title=retitled(finding.title), also=tuple(map(retitled, finding.also)))
            for finding in analysis.findings
        ],
    )


def keep_marked_runs(store: Store, project: str) -> None:
    """Call it before a rebuild, after which a finding's id may no longer lead to its runs."""
    if lacking := [mark for mark in store.marks(project) if mark.kind != "name" and not mark.runs]:
        for mark in with_runs(read_view(store, project)[1], lacking):
            store.put_mark(project, mark)
