"""Risks in words, for the terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

import numpy as np

from agent_reach.analysis.view import GraphView
from agent_reach.graph import Trajectory

_WIDTH = 100
_LISTED = 10


def risks_text(whole: GraphView, among: Sequence[Trajectory]) -> str:
    """The likeliest failures among those of these runs that have no verdict. Empty if all have one."""
    if not (keys := {run.key for run in among if run.verdict == "unknown"}):
        return ""
    risks, lines = whole.risks, ["Likeliest failures without a verdict"] * (len(keys) > 1)
    for place in risks.likeliest(np.array([run.key in keys for run in whole.trajectories]))[:_LISTED]:
        run = whole.trajectories[place]
        version = f" ({run.version})" if run.version else ""
        lines.append(f"{run.run_id}{version}: risk {risks.chances[place]:.2f}")
        lines.append(textwrap.indent(textwrap.fill(" ".join(risks.reasons(place)), _WIDTH - 3), "   "))
    return "\n".join([*lines, "", textwrap.fill(risks.note, _WIDTH)])
