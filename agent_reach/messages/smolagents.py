"""The messages that smolagents makes from its memory, in which calls and results are prose."""

from __future__ import annotations

import ast
import re
from typing import Any

from agent_reach.messages.parts import Fields
from agent_reach.values import dig

_CALLING = "Calling tools:\n"
_RESULT = re.compile(r"(?:Call id: (\S+)\n)?(?:Observation:\n|(Error:\n))?")
_LONGEST_CALLS = 200_000  # Python's parser is not safe on text of any size.


def open_message(message: Fields) -> list[Fields] | None:
    role = str(message.get("role")).lower().removeprefix("messagerole.").replace("_", "-")
    if role not in ("tool-call", "tool-response"):
        return None
    content = message.get("content")
    text = dig(content[0], "text") if isinstance(content, list) and len(content) == 1 else content
    if role == "tool-call":
        # As items without a role, the calls join the decision that they follow.
        items: list[Fields] = [{**call, "type": "function_call"} for call in _calls(text)]
        return items or [{**message, "role": "assistant"}]
    if not isinstance(text, str) or not (start := _RESULT.match(text)):
        return [{**message, "role": "tool"}]
    return [
        {"role": "tool", "content": text[start.end() :], "tool_call_id": start[1], "is_error": bool(start[2])}
    ]


def _calls(text: Any) -> list[dict[str, Any]]:
    """They are written as Python prints a list."""
    if not isinstance(text, str) or not text.startswith(_CALLING) or len(text) > _LONGEST_CALLS:
        return []
    try:
        calls = ast.literal_eval(text.removeprefix(_CALLING))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return []
    return calls if isinstance(calls, list) and all(isinstance(call, dict) for call in calls) else []
