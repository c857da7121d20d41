"""The parts of the OpenTelemetry GenAI conventions. Text and calls are read as other providers' are."""

from __future__ import annotations

from agent_reach.messages.parts import Fields, Part, ResultPart, failed_if, first, media_part


def read_block(part: Fields, kind: str) -> list[Part] | None:
    if kind.endswith("tool_call_response"):
        keys = ("response", "result", "output", "content", "server_tool_call_response")
        content = next((part[key] for key in keys if key in part), None)
        failed = part.get("is_error") or part.get("isError") or part.get("status") == "error"
        return [ResultPart(content, part.get("id"), part.get("name"), failed_if(failed))]
    if kind in ("blob", "uri", "binary") and (label := first(part, "modality", "mime_type", "media_type")):
        return media_part(label, part)
    return None
