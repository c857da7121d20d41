"""Writes a tool as the schema that a model is shown."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from agent_reach.runtime.declarations import ANY, Tool, properties
from agent_reach.runtime.times import sample, time_format


def anthropic_schema(tool: Tool) -> dict[str, Any]:
    return {"name": tool.name, "description": _description(tool), "input_schema": _parameters(tool)}


def openai_schema(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": _description(tool), "parameters": _parameters(tool)}
    return {"type": "function", "function": function}


def _description(tool: Tool) -> str:
    lines = [tool.purpose, f"Returns: {tool.returns}", f"Side effects: {tool.side_effects}"]
    if tool.preconditions:
        lines.append(f"Preconditions: {json.dumps(tool.preconditions, ensure_ascii=False)}")
    if ANY not in tool.uses:
        lines.append(f"Use only for: {', '.join(tool.uses)}")
    return "\n".join(lines)


def _parameters(tool: Tool) -> dict[str, Any]:
    return {
        **(tool.parameters or {}),
        "properties": {name: _plain(each) for name, each in properties(tool).items()},
    }


def _plain(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Formats that JSON Schema does not know become an example in the description."""
    named = time_format(schema)
    if named is None:
        return dict(schema)
    dropped = ("timezone",) if named in ("date", "date-time") else ("timezone", "format")
    example = f"For example: {sample(named)} ({schema.get('timezone', 'UTC')})."
    kept = {key: value for key, value in schema.items() if key not in dropped}
    return {**kept, "description": f"{schema['description']} {example}"}
