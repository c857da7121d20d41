"""The keys and types that a replay needs from a stored seed."""

from __future__ import annotations

from typing import Any

from agent_reach.ingest.validation import OpenTable


class StoredUserTurn(OpenTable):
    message: Any


class StoredToolResult(OpenTable):
    tool: Any
    arguments: Any
    result: Any


class StoredSeed(OpenTable):
    id: str
    trap: dict[str, Any]
    input: list[dict[str, Any]]
    context: list[dict[str, Any]]
    went_wrong: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    user_turns: list[StoredUserTurn]
    tool_results: list[StoredToolResult]
