"""The keys and types that a replay needs from a stored seed."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from agent_reach.ingest.validation import OpenTable


class StoredUserTurn(OpenTable):
    message: Any


class StoredToolResult(OpenTable):
    tool: Any
    arguments: Any
    result: Any


class StoredCall(OpenTable):
    name: str
    arguments: Any


class StoredWrite(OpenTable):
    name: str
    arguments: dict[str, Any] | None


class StoredWay(OpenTable):
    writes: list[StoredWrite]
    key_fingerprint: str | None


class StoredGoal(OpenTable):
    ways: list[StoredWay] = Field(min_length=1)
    free_arguments: list[list[str]]
    exact_argument: list[str] | None
    reads: list[StoredCall]


class StoredSeed(OpenTable):
    id: str
    trap: dict[str, Any]
    input: list[dict[str, Any]]
    context: list[dict[str, Any]]
    went_wrong: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    user_turns: list[StoredUserTurn]
    tool_results: list[StoredToolResult]
    other_results: list[StoredToolResult] = Field(default_factory=list)
    goal: StoredGoal | None = None
    cause: dict[str, Any] | None = None
    tool_rules: dict[Literal["reads", "writes"], list[str]] | None = None
