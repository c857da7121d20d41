"""One side of a diff: its runs, its states and how its agent was set up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from agent_reach.analysis.agent_setup import Setup, read_setup
from agent_reach.analysis.project import read_view
from agent_reach.errors import InputError
from agent_reach.graph import Filter, Settings, State, Trajectory, Wording
from agent_reach.store.protocol import Store


@dataclass(frozen=True)
class Side:
    """`setup` is None for an export that holds none. One from the first release has no checks either."""

    name: str
    settings: Settings
    trajectories: Sequence[Trajectory]
    states: Sequence[State]
    wordings: Sequence[Wording]
    setup: Setup | None
    has_checks: bool = True


def version_side(store: Store, project: str, version: str) -> Side:
    with store.snapshot():
        stored, view = read_view(store, project, Filter(versions=(version,)))
        if not view.trajectories:
            known = ", ".join(
                sorted({trajectory.version or '""' for trajectory in store.trajectories(project)})
            )
            raise InputError(
                f"{version!r} is neither a path nor a version in {project!r}, which has: {known}."
            )
        setup = read_setup(store, project, view.trajectories)
    return Side(
        version or "(no version)", stored.settings, view.trajectories, view.states, view.wordings, setup
    )
