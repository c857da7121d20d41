"""Differences in model, system prompt and tool schemas."""

from __future__ import annotations

import difflib
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from agent_reach.analysis.diff.sides import Side
from agent_reach.words import counted

_MOST_LINES = 80


class SetupChange(NamedTuple):
    """`lines` are those of a unified diff, each starting with +, - or a space."""

    kind: str
    title: str
    lines: tuple[str, ...] = ()


def setup_changes(before: Side, after: Side) -> Iterator[SetupChange]:
    models = _models(before), _models(after)
    if models[0] != models[1]:
        yield SetupChange("model", f"Model: {models[0]} → {models[1]}")
    if (
        before.setup
        and after.setup
        and (lines := _diff(before.setup.system_prompt, after.setup.system_prompt))
    ):
        added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
        title = f"System prompt: {counted(added, 'line')} added, {removed:,} removed"
        yield SetupChange("system_prompt", title, _cut(lines))
    earlier, later = (
        {tool for trajectory in side.trajectories for tool in trajectory.tools} for side in (before, after)
    )
    for verb, tools in (("added", later - earlier), ("removed", earlier - later)):
        if tools:
            yield SetupChange("tools", f"Tools {verb}: {', '.join(sorted(tools))}")
    if before.setup and after.setup:
        for name in sorted(before.setup.tools.keys() & after.setup.tools.keys()):
            one, other = (
                json.dumps(setup.tools[name], indent=1, sort_keys=True, ensure_ascii=False)
                for setup in (before.setup, after.setup)
            )
            if lines := _diff(one, other):
                yield SetupChange("tool_schema", f"Schema of {name} changed", _cut(lines))


def _models(side: Side) -> str:
    """Those behind a twentieth of the runs or more, so that a rare fallback is not taken for a change."""
    counts = Counter(trajectory.model for trajectory in side.trajectories if trajectory.model)
    usual = (model for model, count in counts.items() if 20 * count >= counts.total())
    return ", ".join(sorted(usual)) or "not recorded"


def _diff(before: str, after: str) -> list[str]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm="")
    return [" …" if line.startswith("@@") else line for line in islice(lines, 3, None)]


def _cut(lines: list[str]) -> tuple[str, ...]:
    more = len(lines) - _MOST_LINES
    return (*lines[:_MOST_LINES], *[f" … and {counted(more, 'more line')}"] * (more > 0))
