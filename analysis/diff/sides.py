"""One side of a diff: its runs, its states and how its agent was set up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from agent_reach.analysis.agent_setup import Setup, read_setup
from agent_reach.analysis.marks import state_names
from agent_reach.analysis.project import read_view
from agent_reach.errors import InputError
from agent_reach.graph import Filter, Settings, State, Trajectory, Wording
from agent_reach.store.protocol import Store

HOW_TO_COMPARE_PROJECTS = (
    "To compare two projects, export each with `agent-reach export --project NAME --output NAME.json`, "
    "and give the two files to `agent-reach diff`."
)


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
    names: Mapping[str, str] = field(default_factory=dict)
    """What people have called its states."""
    bodies: Callable[[Sequence[str]], Mapping[str, bytes]] | None = None
    """Gives its runs' stored text, by their keys. An export has none."""


def version_side(store: Store, project: str, version: str) -> Side:
    with store.snapshot():
        stored, view = read_view(store, project, Filter(versions=(version,)))
        if not view.trajectories:
            known = ", ".join(
                sorted({trajectory.version or '""' for trajectory in store.trajectories(project)})
            )
            raise InputError(
                f"{version!r} is neither a path nor a version in {project!r}, which has: {known}. "
                + HOW_TO_COMPARE_PROJECTS
            )
        setup = read_setup(store, project, view.trajectories)
    return Side(
        version or "(no version)",
        stored.settings,
        view.trajectories,
        view.states,
        view.wordings,
        setup,
        names=state_names(view, store.marks(project)),
    )
