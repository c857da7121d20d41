"""Reads a model declared as data, in TOML or JSON."""

from __future__ import annotations

import difflib
import json
import os
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent_reach.errors import InputError
from agent_reach.ingest.files import as_text, open_bytes
from agent_reach.scheduler.action import Action
from agent_reach.scheduler.problem import MAX_STEPS, goal_of, require_count
from agent_reach.scheduler.reachability import ReachabilityGraph
from agent_reach.scheduler.state import ModelError, State

FORMAT_VERSION = 1
_MOST_CHARS = 10_000_000
_MODEL_KEYS = ("format_version", "start", "goal", "max_steps", "actions", "helpers")
_ACTION_KEYS = ("precondition", "effect", "outcomes", "cost", "fail_rate", "irreversible")


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """What a model file holds."""

    actions: tuple[Action, ...]
    goal: Mapping[str, Any]
    start: State
    helpers: Mapping[str, tuple[Action, ...]]
    max_steps: int

    def graph(self) -> ReachabilityGraph:
        return ReachabilityGraph(self.actions, self.goal, helpers=self.helpers)


def load_model(path: str | os.PathLike[str]) -> Model:
    """It is JSON if it opens with a brace or is named so, and else TOML."""
    name = os.fspath(path)
    try:
        with open_bytes(name) as stream:
            text = as_text(stream, name).read(_MOST_CHARS + 1).lstrip("\ufeff")
        if len(text) > _MOST_CHARS:
            raise ModelError(f"a model has at most {_MOST_CHARS:,} characters.")
        return _model(_parsed(text, name))
    except InputError as error:
        raise ModelError(f"{name}: {error}") from None
    except RecursionError:
        raise ModelError(f"{name}: it is nested too deeply.") from None


def _parsed(text: str, name: str) -> Any:
    is_json = text.lstrip().startswith("{") or name.lower().endswith(".json")
    try:
        return json.loads(text, object_pairs_hook=_once_each) if is_json else tomllib.loads(text)
    except ValueError as error:
        raise ModelError(f"not valid {'JSON' if is_json else 'TOML'}: {error}") from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"`{twice[0]}` is given twice")
    return dict(pairs)


def _model(document: dict[str, Any]) -> Model:
    version = _whole(document, "format_version", FORMAT_VERSION, least=1)
    if version > FORMAT_VERSION:
        raise ModelError(f"format version {version} is newer than this release reads. Upgrade Agent-Reach.")
    _table(document, "The model", _MODEL_KEYS)
    for key in ("goal", "actions"):
        if not document.get(key):
            raise ModelError(f"the model has no `{key}`.")
    goal_of(goal := _table(document["goal"], "`goal`"))
    max_steps = _whole(document, "max_steps", MAX_STEPS, least=0)
    helpers = _table(document.get("helpers", {}), "`helpers`")
    return Model(
        actions=_actions(document["actions"], "`actions`"),
        goal=goal,
        start=State(_features(document.get("start", {}), "`start`")),
        helpers={agent: _actions(lent, f"Helper `{agent}`") for agent, lent in helpers.items()},
        max_steps=max_steps,
    )


def _whole(document: dict[str, Any], key: str, default: int, least: int) -> int:
    value = document.get(key, default)
    require_count(key, int(value) if isinstance(value, float) and value.is_integer() else value, least)
    return int(value)


def _actions(given: Any, owner: str) -> tuple[Action, ...]:
    return tuple(_action(name, entry) for name, entry in _table(given, owner).items())


def _action(name: str, entry: Any) -> Action:
    owner = f"Action `{name}`"
    parts = dict(_table(entry, owner, _ACTION_KEYS))
    _table(parts.get("precondition", {}), f"The precondition of `{name}`")
    if "effect" in parts:
        _features(parts["effect"], f"The effect of `{name}`")
    if not isinstance(outcomes := parts.pop("outcomes", []), list):
        raise ModelError(f"{owner}: `outcomes` is a list of tables, each with a weight and an effect.")
    tables = [_table(each, f"An outcome of `{name}`", ("weight", "effect")) for each in outcomes]
    pairs = [
        (each.get("weight", 1), _features(each.get("effect"), f"An effect of `{name}`")) for each in tables
    ]
    return Action(name, **parts, outcomes=pairs)


def _features(given: Any, owner: str) -> dict[str, Any]:
    for feature, value in _table(given, owner).items():
        if isinstance(value, dict | list):
            raise ModelError(f"{owner}: `{feature}` takes one value. A name with a dot in it needs quotes.")
    return dict(given)


def _table(given: Any, owner: str, keys: Sequence[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ModelError(f"{owner} must be a table of names, not {given!r:.80}.")
    for key in given:
        if keys and key not in keys:
            close = difflib.get_close_matches(key, keys, 1)
            hint = f"Did you mean `{close[0]}`?" if close else f"It takes {', '.join(keys)}."
            raise ModelError(f"{owner} has the unknown key `{key}`. {hint}")
    return given
