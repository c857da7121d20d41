"""Gives runs the expected calls that came apart from them, in labels."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from agent_reach.checks.checker import Checker
from agent_reach.graph import Project, Trajectory
from agent_reach.model import Expectation
from agent_reach.store.protocol import Store
from agent_reach.words import counted


def with_expectations(store: Store, project: Project, trajectories: list[Trajectory]) -> list[Trajectory]:
    return expecting(trajectories, store.expectations(project.name), project.settings.rules)


def expecting(
    trajectories: list[Trajectory], expectations: Sequence[Expectation], rules: str
) -> list[Trajectory]:
    """A label for the run wins over the run's own expected calls, and those over a label for its task."""
    if not expectations:
        return trajectories
    checker = Checker(json.loads(rules))
    by_subject = {(each.run_id, each.task_id, each.version): each for each in expectations}
    # A label comes without the tools' schemas, which may be all that marks a tool as a write.
    writing = {write.tool for run in trajectories for write in run.checked.writes if write.basis != "verb"}

    def given(run: Trajectory) -> Trajectory:
        subjects = [(run.run_id, None), *[(None, run.task_id)] * (run.checked.expected is None)]
        keys = ((*subject, version) for subject in subjects for version in (run.version or "", None))
        label = next(filter(None, map(by_subject.get, keys)), None)
        if label is None:
            return run
        calls = (checker.expected(call, {}) for call in label.calls)
        expected = tuple(call._replace(is_write=call.is_write or call.tool in writing) for call in calls)
        return replace(
            run, checked=run.checked._replace(expected=expected, expected_fingerprint=label.key_fingerprint)
        )

    return list(map(given, trajectories))


def unknown_expected_tools(trajectories: Sequence[Trajectory]) -> str | None:
    """A warning, if expected calls name a tool that no run calls or is offered: its name may be misspelt."""
    expected = {call.tool for run in trajectories for call in run.checked.expected or ()}
    for run in trajectories if expected else ():
        expected -= {*run.tools, *(call.tool for step in run.path.steps for call in step.calls)}
    if not expected:
        return None
    names = ", ".join(name[:80] for name in sorted(expected)[:5]) + ", …" * (len(expected) > 5)
    return f"Expected calls name {counted(len(expected), 'tool')} that no run calls or is offered: {names}."
