"""What `explain` gives for each run, as plain data."""

from __future__ import annotations

from typing import Any

from agent_reach.analysis.view import GraphView
from agent_reach.graph import Cause
from agent_reach.model import Flag


def explanations(view: GraphView, whole: GraphView | None = None) -> list[dict[str, Any]]:
    """In order of version and run id. Risks come from the `whole` project, so that no filter changes them."""
    whole = whole or view
    risks, places = whole.risks, {run.key: place for place, run in enumerate(whole.trajectories)}
    runs = sorted(
        zip(view.trajectories, view.causes, strict=True),
        key=lambda each: (each[0].version or "", each[0].run_id),
    )
    return [
        {
            "run_id": run.run_id,
            "version": run.version,
            "risk": round(float(risks.chances[places[run.key]]), 6),
            "risk_reasons": risks.reasons(places[run.key]),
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
