"""The `result.json` of a trial in a Harbor job, which gives the task and the reward of the trajectory beside it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from agent_reach.chat import run_from_chat
from agent_reach.ingest.fragments import Fragment
from agent_reach.ingest.spans.fields import listed
from agent_reach.values import as_number, dig

TRAJECTORY = "agent/trajectory.json"


def matches(record: Mapping[str, Any]) -> bool:
    is_result = "verifier_result" in record or "task_checksum" in record
    return is_result and {"task_name", "trial_name"} <= record.keys()


def read(record: Mapping[str, Any]) -> Iterator[Fragment]:
    rewards = dig(record, "verifier_result", "rewards")
    rewards = rewards if isinstance(rewards, dict) else {}
    reward = as_number(rewards.get("reward", next(iter(rewards.values())) if len(rewards) == 1 else None))
    raised = str(dig(record, "exception_info", "exception_type") or "")
    metadata = {"agent": dig(record, "agent_info", "name"), "exception": raised, "scores": rewards}
    run = run_from_chat(
        {
            "run_id": record["trial_name"],
            "task_id": record["task_name"],
            "reward": reward if reward is None or reward <= 1 else None,
            "started_at": record.get("started_at"),
            "ending": _ending(raised),
            "model": dig(record, "agent_info", "model_info", "name"),
            "metadata": {name: value for name, value in metadata.items() if value},
            "messages": [],
        }
    )
    steps = [f"steps/{dig(step, 'step_name')}/{TRAJECTORY}" for step in listed(record.get("step_results"))]
    yield Fragment(run, followed_by=(TRAJECTORY, *steps))


def _ending(raised: str) -> str | None:
    """What went wrong in the verifier came after the agent had ended."""
    if not raised or raised.startswith(("Verifier", "Reward")):
        return None
    return "timeout" if "Timeout" in raised else "error"
