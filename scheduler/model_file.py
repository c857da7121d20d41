"""Reads a model declared as data, in TOML or JSON."""

from __future__ import annotations

import json
import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agent_reach.errors import InputError
from agent_reach.ingest.files import as_text, open_bytes
from agent_reach.scheduler.action import Action
from agent_reach.scheduler.problem import goal_of
from agent_reach.scheduler.reachability import ReachabilityGraph
from agent_reach.scheduler.state import ModelError, State
from agent_reach.values import dig

if TYPE_CHECKING:
    from agent_reach.scheduler.model_schema import ActionTable

FORMAT_VERSION = 1
_MOST_CHARS = 10_000_000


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


def _model(document: Any) -> Model:
    from agent_reach.ingest.validation import validated
    from agent_reach.scheduler.model_schema import ModelFile

    version = dig(document, "format_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise ModelError(f"format version {version} is newer than this release reads. Upgrade Agent-Reach.")
    file = validated(ModelFile, document)
    if not file.goal or not file.actions:
        raise ModelError(f"the model has no `{'actions' if file.goal else 'goal'}`.")
    goal_of(file.goal)
    return Model(
        actions=_actions(file.actions),
        goal=file.goal,
        start=State(file.start),
        helpers={agent: _actions(lent) for agent, lent in file.helpers.items()},
        max_steps=file.max_steps,
    )


def _actions(tables: Mapping[str, ActionTable]) -> tuple[Action, ...]:
    return tuple(
        Action(
            name,
            **table.model_dump(exclude_unset=True, exclude={"outcomes"}),
            outcomes=[(outcome.weight, outcome.effect) for outcome in table.outcomes],
        )
        for name, table in tables.items()
    )
