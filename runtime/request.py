"""A request, a plan for it, and the ticket that hands it to a person."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agent_reach.errors import InputError


@dataclass(frozen=True)
class Request:
    """What a user wants. Your own code fills this in, so that no model decides who is asking or what may be used.

    Args:
        text: The user's words.
        user: Whose grants and memory apply.
        intent: The kind of request, which a tool's `uses` must list.
        goal: Features that hold when it is done. Without one, a model makes the plans.
        state: Features that hold now.
        data: Values for parameters, by name.
        task_id: The same for every attempt at one task.
    """

    text: str = ""
    _: KW_ONLY
    user: str = ""
    intent: str | None = None
    goal: Mapping[str, Any] | None = None
    state: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    task_id: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(each, str) for each in (self.text, self.user, self.intent or "")):
            raise InputError("A request's `text`, `user` and `intent` are text.")
        if not all(isinstance(each, Mapping) for each in (self.goal or {}, self.state, self.data)):
            raise InputError("A request's `goal`, `state` and `data` map names to values.")


@dataclass(frozen=True)
class Step:
    """One call. In a plan, what `arguments` leaves out comes from the request's data and earlier results."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        given = (
            f"{name}={json.dumps(value, ensure_ascii=False, default=str)}"
            for name, value in self.arguments.items()
        )
        return f"{self.tool}({', '.join(given)})"


Plan = tuple[Step, ...]


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """What a person needs in order to take over: the steps `done`, `why` it failed, and what `todo`."""

    id: str
    created_at: float
    user: str
    request: str
    done: tuple[str, ...]
    why: str
    todo: str
    layer: str | None
    run_id: str | None
