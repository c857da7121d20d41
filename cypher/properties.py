"""Turns records into node properties and back."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from agent_reach.graph import Filter, Path, Project, Settings, Signature, Spend, State, Trace, Wording
from agent_reach.model import FAILED_STATUSES, Verdict
from agent_reach.store.protocol import StoredRun
from agent_reach.values import compact_json


def id_hash(run_id: str) -> str:
    return hashlib.sha256(run_id.encode()).hexdigest()[:24]


def project_from(node: Mapping[str, Any]) -> Project:
    settings = Settings(node["embed_model"], node["threshold"], node["reducer_version"], node["rules"])
    return Project(node["name"], settings, node["revision"], node["generation"])


def state_from(row: Sequence[Any]) -> State:
    return State(row[0], Signature(*row[1:5]), tuple(row[5]), row[6], bytes(row[7]))


def state_properties(number: int, state: State) -> dict[str, Any]:
    signature = dict(zip(("agent", "event", "after_action", "status"), state.signature, strict=True))
    # Browser captions a node by its `name`.
    named = {"name": state.caption, "id": state.id, "number": number}
    return named | signature | {"gists": list(state.gists), "vector": state.vector}


def wording_properties(number: int, wording: Wording) -> dict[str, Any]:
    properties = asdict(wording)
    return {"name": properties.pop("gist"), "number": number} | properties


def run_row(run: StoredRun, verdict: Verdict, actions: dict[str, str]) -> list[Any]:
    """A row for put_runs.cypher. `actions` numbers the actions of the whole batch, and is added to."""
    trace = run.trace
    stops, steps = trace.path
    calls = [call for step in steps for call in step.calls]
    tokens, cost, seconds = trace.spend
    facts = (
        *(trace.key, trace.run_id, trace.task_id, trace.version or None, trace.started_at, trace.ending),
        *(trace.model, trace.tools, trace.metadata, trace.spend, trace.loop_spend),
    )
    return [
        " ".join([stop.state for stop in stops]),
        " ".join([actions.setdefault(step.action, str(len(actions))) for step in steps]),
        *(trace.key, id_hash(trace.run_id), trace.version or "", verdict, trace.ending, trace.run_id),
        *(trace.task_id, trace.model, trace.started_at),
        any(call.repeat for call in calls),
        sum(call.status in FAILED_STATUSES for call in calls),
        *(tokens if tokens is not None and abs(tokens) < 2**63 else None, cost, seconds),
        *(trace.agents, [_entry(*pair) for pair in trace.metadata.items()]),
        *(run.digest, compact_json(facts), trace.path.to_json(), run.body),
    ]


def trace_from(facts: str, verdict: Verdict, path: Path) -> Trace:
    key, run_id, task, version, started, ending, model, tools, metadata, spend, looped = json.loads(facts)
    spent = Spend._make(spend), Spend._make(looped)
    return Trace(
        key, run_id, task, version, started, ending, verdict, model, tuple(tools), metadata, *spent, path
    )


def filter_parameters(where: Filter) -> dict[str, Any]:
    allowed: dict[str, list[str]] = {}
    for name, value in where.metadata:
        allowed.setdefault(name, []).append(_entry(name, value))
    return asdict(where) | {"metadata": list(allowed.values())}


def _entry(name: str, value: str) -> str:
    """A property cannot be a map, so metadata is a list of `name=value`."""
    return name.replace("\\", "\\\\").replace("=", "\\=") + "=" + value
