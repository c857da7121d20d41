"""The tables and keys that a model file may hold. `Action` checks an action's numbers, however it is made."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from agent_reach.ingest.validation import Table
from agent_reach.scheduler.problem import MAX_STEPS


def _single(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise ValueError("takes one value. A name with a dot in it needs quotes")
    return value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Features = dict[str, Annotated[Any, AfterValidator(_single)]]


class OutcomeTable(Table):
    weight: Any = 1
    effect: Features


class ActionTable(Table):
    precondition: dict[str, Any] = {}
    effect: Features = {}
    outcomes: list[OutcomeTable] = []
    cost: Any = None
    fail_rate: Any = None
    irreversible: Any = None


class ModelFile(Table):
    format_version: Annotated[int, Field(ge=1), BeforeValidator(_whole)] = 1
    start: Features = {}
    goal: dict[str, Any] = {}
    max_steps: Annotated[int, Field(ge=0), BeforeValidator(_whole)] = MAX_STEPS
    actions: dict[str, ActionTable] = {}
    helpers: dict[str, dict[str, ActionTable]] = {}
