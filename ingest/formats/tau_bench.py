"""A record of a tau-bench results file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from agent_reach.chat import run_from_chat
from agent_reach.model import Run
from agent_reach.values import dig


def matches(record: Mapping[str, Any]) -> bool:
    return "traj" in record and "task_id" in record


def read(record: Mapping[str, Any]) -> Iterator[Run]:
    info = record.get("info")
    info = info if isinstance(info, Mapping) else {}
    # The harness scores a run when it ends, so one without a score was stopped at the step limit.
    unscored = "reward_info" in info and info["reward_info"] is None
    metadata = {"trial": record.get("trial"), "error": info.get("error")}
    yield run_from_chat(
        {
            "task_id": record["task_id"],
            "reward": record.get("reward"),
            "messages": record["traj"],
            "expected_calls": dig(info, "task", "actions"),
            "ending": "error" if info.get("error") else "max_turns" if unscored else None,
            "metadata": {name: value for name, value in metadata.items() if value is not None},
        }
    )
