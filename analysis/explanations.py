"""What `explain` gives for each run, as plain data."""

from __future__ import annotations

from typing import Any

from agent_reach.analysis.view import GraphView
from agent_reach.graph import Cause, Trajectory
from agent_reach.model import Flag


def explanations(view: GraphView) -> list[dict[str, Any]]:
    """In order of version and run id."""
    runs = sorted(
        zip(view.trajectories, view.causes, strict=True),
        key=lambda each: (each[0].version or "", each[0].run_id),
    )
    return [
        {
            "run_id": run.run_id,
            "version": run.version,
            "risk": _risk(run),
            "flags": list(map(flag_json, run.checked.flags)),
            "cause": cause_json(cause),
        }
        for run, cause in runs
    ]


def flag_json(flag: Flag) -> dict[str, Any]:
    return {"kind": flag.kind, "decision": flag.decision, "text": flag.text}


def cause_json(cause: Cause | None) -> dict[str, Any] | None:
    if cause is None:
        return None
    fields = ("kind", "decision", "tool", "argument", "evidence", "sure", "text")
    return {name: getattr(cause, name) for name in fields}


def _risk(run: Trajectory) -> float:
    """Only an order: it rises with the kinds of flag that the run has, and is no calibrated chance."""
    signs = len({flag.kind for flag in run.checked.flags}) + run.looping
    return round(1 - 0.5 ** (1 + signs), 4)
