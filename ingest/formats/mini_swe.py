"""A mini-swe-agent trajectory. The command is in the reply's text, and its result is the next user message."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from agent_reach.errors import InputError
from agent_reach.ingest.formats.chat import read_run
from agent_reach.ingest.times import UnreadTime
from agent_reach.messages import read_text
from agent_reach.model import Run
from agent_reach.values import dig

_FENCE = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*+\n")
_RETURN_CODE = re.compile(r"\s*(?:<exception>|<returncode>(-?\d+)</returncode>)")
_TIMED_OUT = re.compile(r"The last command <command>.*</command> timed out", re.S)
_FORMAT_ERROR = re.compile(r"EXACTLY ONE action|^Format error")
_MALFORMED = (
    "malformed_reply"  # A reply that the harness refused is a failed call, so that it is counted as one.
)
_ENDINGS = {"Submitted": "replied", "LimitsExceeded": "max_turns", "TimeExceeded": "timeout"}


def matches(record: Mapping[str, Any]) -> bool:
    named = str(record.get("trajectory_format")).startswith("mini-swe-agent")
    return "messages" in record and (named or dig(record, "info", "mini_version") is not None)


def read(record: Mapping[str, Any]) -> Iterator[Run | UnreadTime]:
    if not isinstance(record["messages"], list):
        raise InputError("`messages` must be a list")
    exit_status = dig(record, "info", "exit_status")
    yield from read_run(
        {
            "run_id": record.get("instance_id"),
            "task_id": record.get("instance_id"),
            "ending": _ENDINGS.get(str(exit_status), "error") if exit_status else None,
            "model": dig(record, "info", "config", "model", "model_name"),
            "metadata": {"exit_status": exit_status} if exit_status else None,
            "messages": list(_messages(record["messages"])),
        }
    )


def _messages(messages: list[Any]) -> Iterator[Any]:
    waiting = False
    for message, following in zip_longest(messages, messages[1:]):
        role = dig(message, "role")
        if role == "assistant":
            decision = _decision(message)
            if not decision["tool_calls"] and _is_format_error(following):
                decision["tool_calls"] = [
                    {"name": _MALFORMED, "arguments": {"reply": message.get("content")}}
                ]
            waiting = bool(decision["tool_calls"])
            yield decision
        elif role == "tool" or (waiting and role in ("user", "exit")):
            waiting = False
            yield _result(message)
        else:
            yield {**message, "role": "system"} if role == "exit" else message


def _decision(message: Mapping[str, Any]) -> dict[str, Any]:
    commands = _commands(read_text(message.get("content")) or "")
    # The agent runs nothing unless the reply holds exactly one command.
    calls = [{"name": "bash", "arguments": {"command": commands[0]}}] if len(commands) == 1 else None
    response = dig(message, "extra", "response")
    return {
        **message,
        "tool_calls": message.get("tool_calls") or calls,
        "usage": dig(response, "usage"),
        "cost": dig(message, "extra", "cost") or dig(response, "usage", "cost"),
        "time": message.get("timestamp") or dig(message, "extra", "timestamp") or dig(response, "created"),
    }


def _is_format_error(message: Any) -> bool:
    return dig(message, "role") == "user" and bool(
        _FORMAT_ERROR.search(read_text(message.get("content")) or "", 0, 200)
    )


def _commands(text: str) -> list[str]:
    commands, position = [], 0
    while (fence := _FENCE.search(text, position)) and (end := text.find("\n```", fence.end())) >= 0:
        commands.append(text[fence.end() : end].strip())
        position = end + len("\n```")
    return commands


def _result(message: Mapping[str, Any]) -> dict[str, Any]:
    text = read_text(message.get("content")) or ""
    status = None
    if _TIMED_OUT.match(text):
        status = "timeout"
    elif _is_format_error(message) and not _RETURN_CODE.match(text):
        status = "error"
    elif code := _RETURN_CODE.match(text):
        status = "ok" if code[1] == "0" else "error"
    return {**message, "role": "tool", "content": text, "status": status}
