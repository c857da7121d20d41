"""Reads a GraphJSON export back, as one side of a diff."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from agent_reach.analysis.agent_setup import Setup
from agent_reach.analysis.diff.sides import Side
from agent_reach.analysis.graphjson import GRAPH_FORMAT_VERSION
from agent_reach.errors import InputError
from agent_reach.graph import Call, Path, Settings, Signature, Spend, State, Step, Stop, Trajectory, Wording
from agent_reach.model import ENDINGS, VERDICTS
from agent_reach.redaction.redactor import storable
from agent_reach.reducer.reducer import as_vector

T = TypeVar("T")


def export_side(name: str, graph: Mapping[str, Any], rules: str) -> Side:
    """An export does not record its rules, so `rules` stand in for them."""
    version = graph.get("format_version")
    if isinstance(version, int) and version > GRAPH_FORMAT_VERSION:
        raise InputError(
            f"{name} is GraphJSON {version}, newer than this release reads: upgrade Agent-Reach."
        )
    try:
        side = _side(name, graph, rules)
        _require_whole(side)
    except KeyError as error:
        raise InputError(f"{name} is not a whole GraphJSON export: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{name} is not valid GraphJSON: {error}.") from None
    return side


def _side(name: str, graph: Mapping[str, Any], rules: str) -> Side:
    embedder, setup = graph["embedder"], graph.get("setup")
    settings = Settings(
        _text(embedder["model"]), float(embedder["threshold"]), _of(int, embedder["reducer_version"]), rules
    )
    states = [
        State(
            _text(state["id"]),
            Signature._make(_text(state["signature"][part]) for part in Signature._fields),
            tuple(map(_text, state["gists"])),
            _text(state["caption"]),
            _vector(state["vector"]),
        )
        for state in graph["states"]
    ]
    wordings = [
        Wording(_text(each["id"]), _text(each["action"]), _text(each["gist"]), _vector(each["vector"]))
        for each in graph["wordings"]
    ]
    trajectories = [_trajectory(number, run) for number, run in enumerate(graph["runs"])]
    if setup is not None:
        tools = json.loads(storable(json.dumps(_of(dict, setup["tools"]), ensure_ascii=False)))
        setup = Setup(_text(setup["system_prompt"]), tools)
    return Side(name, settings, trajectories, states, wordings, setup)


def _trajectory(number: int, run: Mapping[str, Any]) -> Trajectory:
    stops = tuple(Stop._make(_text(stop[part]) for part in Stop._fields) for stop in run["stops"])
    steps = tuple(map(_step, run["steps"]))
    if len(stops) != len(steps) + 1 or run["ending"] not in ENDINGS or run["verdict"] not in VERDICTS:
        raise ValueError(f"run {number + 1} has a broken path, ending or verdict")
    return Trajectory(
        key=str(number),
        run_id=_text(run["run_id"]),
        task_id=_maybe(run["task_id"]),
        version=_maybe(run["version"]),
        started_at=0.0,
        ending=run["ending"],
        verdict=run["verdict"],
        model=_maybe(run["model"]),
        tools=tuple(map(_text, run["tools"])),
        metadata={},
        spend=Spend(),
        loop_spend=Spend(),
        path=Path(stops, steps),
    )


def _step(step: Mapping[str, Any]) -> Step:
    calls = tuple(
        Call._make(
            (
                *(_text(call[part]) for part in ("tool", "action")),
                *(_maybe(call[part]) for part in ("status", "error")),
                _of(int, call["repeat"]),
            )
        )
        for call in step["calls"]
    )
    agent, recipient, wording = (_maybe(step[part]) for part in ("agent", "recipient", "wording"))
    return Step(_of(int, step["event"]), _text(step["action"]), agent, recipient, calls, wording)


def _require_whole(side: Side) -> None:
    if not side.trajectories:
        raise ValueError("it holds no runs")
    visited = {stop.state for trajectory in side.trajectories for stop in trajectory.path.stops}
    if missing := visited - {state.id for state in side.states}:
        raise KeyError(min(missing))
    if any(len({len(each.vector) for each in group}) > 1 for group in (side.states, side.wordings)):
        raise ValueError("its vectors differ in size")


def _vector(text: str) -> bytes:
    stored = base64.b64decode(text, validate=True)
    if not stored or not np.isfinite(as_vector(stored)).all():
        raise ValueError("a vector is empty or not finite")
    return stored


def _of(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _text(value: object) -> str:
    return storable(_of(str, value))


def _maybe(value: object) -> str | None:
    return None if value is None else _text(value)
