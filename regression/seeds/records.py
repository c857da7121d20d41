"""A seed as it is stored: one JSON object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from agent_reach.analysis.view import GraphView
from agent_reach.chat import event_to_message
from agent_reach.graph import stable_id
from agent_reach.model import Event, Run, pair_results
from agent_reach.regression.seeds.choosing import SeedChoice

SEEDS_FORMAT_VERSION = 1

Load = Callable[[Iterable[int]], dict[int, Run]]
"""Gives runs by their index in the view, with their results' statuses filled in."""

_BATCH = 200
_SENT_TO_MODELS = ("role", "content", "name", "recipient", "tool_calls", "tool_call_id")


def seed_records(view: GraphView, cases: Sequence[SeedChoice], load: Load) -> Iterator[dict[str, Any]]:
    for start in range(0, len(cases), _BATCH):
        batch = cases[start : start + _BATCH]
        runs = load(case.run for case in batch)
        yield from (_record(view, case, runs[case.run]) for case in batch if case.run in runs)


def as_messages(events: Sequence[Event]) -> list[dict[str, Any]]:
    """Without the timings and usage that a model's API would refuse. Each result is named after its tool."""
    tools = {index: events[at].calls[position].name for index, (at, position) in pair_results(events).items()}
    messages = (
        event_to_message(replace(event, tool=tools.get(index, event.tool)))
        for index, event in enumerate(events)
    )
    return [{key: message[key] for key in _SENT_TO_MODELS if key in message} for message in messages]


def _record(view: GraphView, case: SeedChoice, run: Run) -> dict[str, Any]:
    trajectory, finding, events = view.trajectories[case.run], case.finding, run.events
    turns = [*(step.event for step in trajectory.path.steps), len(events), len(events)]
    first, wrong, following = turns[0], turns[case.trap.decision], turns[case.trap.decision + 1]
    messages = as_messages(events)
    answered = sorted((place, index) for index, place in pair_results(events).items())
    return {
        "seed_format_version": SEEDS_FORMAT_VERSION,
        "id": stable_id("seed-", trajectory.version, trajectory.run_id, length=10),
        "run_id": trajectory.run_id,
        "task_id": trajectory.task_id,
        "version": trajectory.version,
        "finding": finding and {"id": finding.id, "kind": finding.kind, "title": finding.title},
        "failure_path": case.failure_path,
        "merged_run_ids": sorted(view.trajectories[each].run_id for each in case.merged),
        "trap": {"kind": case.trap.kind, "description": case.trap.description},
        "bad_ending": trajectory.ending if trajectory.ending in view.outcomes.bad_endings else None,
        "input": messages[:first],
        "user_turns": [
            {"message": messages[index], "in_context": index < wrong}
            for index in range(first, len(events))
            if events[index].role == "user"
        ],
        "tools": list(run.tools),
        "tool_results": [
            {
                "tool": events[at].calls[position].name,
                "arguments": events[at].calls[position].arguments,
                "result": events[index].content or "",
                "status": events[index].status,
                "in_context": at < wrong,
            }
            for (at, position), index in answered
        ],
        "context": messages[:wrong],
        "went_wrong": messages[wrong:following],
    }
