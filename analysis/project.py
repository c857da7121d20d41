"""Reads a project from a store and works out everything that the report shows."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass, replace

from agent_reach.analysis.causes.expectations import with_expectations
from agent_reach.analysis.findings.finding import Finding, find
from agent_reach.analysis.metrics.clusters import FailurePath, failure_paths
from agent_reach.analysis.metrics.measures import pass_k, spending
from agent_reach.analysis.metrics.states import ShownState, ShownTransition, shown_states, shown_transitions
from agent_reach.analysis.metrics.tools import ToolUse, tool_use
from agent_reach.analysis.risk.sources import sources_of
from agent_reach.analysis.view import GraphView, make_view
from agent_reach.errors import StoreError
from agent_reach.graph import EVERYTHING, Filter, Project, Spend, Transition
from agent_reach.reducer.fold import Fold
from agent_reach.store.algorithms import GraphAlgorithms, Structure
from agent_reach.store.protocol import Store


@dataclass(frozen=True)
class ProjectAnalysis:
    """`likeliest` holds the likeliest path to "success" and to "failure". `seen_once` is a share of fine states."""

    project: Project
    view: GraphView
    states: dict[str, ShownState]
    transitions: list[ShownTransition]
    structure: Structure
    likeliest: dict[str, list[str]]
    findings: list[Finding]
    failure_paths: list[FailurePath]
    tools: dict[str, ToolUse]
    pass_k: dict[int, float]
    spending: dict[str, Spend]
    fine_states: int
    seen_once: float

    @property
    def decisions(self) -> int:
        return sum(transition.weight for transition in self.transitions)

    @property
    def back_edge_share(self) -> float:
        """The share of decisions that led back to a state their run had already been in."""
        return sum(transition.back for transition in self.transitions) / max(1, self.decisions)


def read_view(
    store: Store, name: str, where: Filter = EVERYTHING, whole: ProjectAnalysis | None = None
) -> tuple[Project, GraphView]:
    """States are folded over the whole project, so that a filter does not change their ids.

    With a current analysis of the `whole` project, the runs that a filter leaves out need not be read.
    """
    with store.snapshot():
        while True:
            project = store.project(name)
            if project is None:
                raise StoreError(f"The database has no project {name!r}.")
            trajectories, runs = store.trajectories(name, where), store.state_runs(name)
            states, wordings = store.states(name), store.wordings(name)
            shown = Fold(states, runs, store.count(name), project.settings.threshold).shown
            # On a server, a run can be replaced or the states rebuilt between these reads.
            if all(stop.state in shown for trajectory in trajectories for stop in trajectory.path.stops):
                view = make_view(with_expectations(store, project, trajectories), states, wordings, shown)
                if where == EVERYTHING:
                    return project, view
                known = (
                    whole.view if whole and whole.project == project else _whole_view(store, project, view)
                )
                return project, _within(known, view)
            if store.project(name) == project:
                raise StoreError(
                    f"Runs of {name!r} visit states that are missing. Run `agent-reach rebuild`."
                )


def _whole_view(store: Store, project: Project, part: GraphView) -> GraphView:
    runs = with_expectations(store, project, store.trajectories(project.name))
    placed = [run for run in runs if all(stop.state in part.shown for stop in run.path.stops)]
    return make_view(placed, part.states, part.wordings, part.shown)


def _within(whole: GraphView, part: GraphView) -> GraphView:
    """A filter changes neither what a state is called, nor the good trials that a run's cause is found by."""
    keys = {run.key for run in part.trajectories}
    return replace(
        part,
        captions={state: whole.captions.get(state, own) for state, own in part.captions.items()},
        others=[run for run in whole.trajectories if run.verdict == "success" and run.key not in keys],
    )


def analyse_project(
    store: Store,
    name: str,
    where: Filter = EVERYTHING,
    *,
    publish: bool = True,
    whole: ProjectAnalysis | None = None,
) -> ProjectAnalysis:
    """Unless `publish` is false, the causes of a whole project are written back for Cypher."""
    with store.snapshot():
        project, view = read_view(store, name, where, whole)
        sources = sources_of(view.trajectories, store.labels(name))
    # Runs that were chosen by their verdicts are no random sample.
    view = replace(view, sources=replace(sources, drawn=frozenset()) if where.verdicts else sources)
    if publish and where == EVERYTHING:
        publish_causes(store, project, view)
    return analyse_view(store, project, view)


def refresh_causes(store: Store, name: str) -> None:
    if store.shows_causes and store.project(name):
        publish_causes(store, *read_view(store, name))


def publish_causes(store: Store, project: Project, view: GraphView) -> None:
    """For Cypher. `view` must hold the whole project. Someone who may only read still gets their analysis."""
    try:
        store.put_causes(
            project, {run.key: cause for run, cause in zip(view.trajectories, view.causes, strict=True)}
        )
    except StoreError as error:
        logging.getLogger("agent_reach").warning("The causes were not written to the database. %s", error)


def analyse_view(store: Store, project: Project, view: GraphView) -> ProjectAnalysis:
    transitions = shown_transitions(view)
    moves = [Transition(each.source, each.action, each.target, each.weight) for each in transitions]
    algorithms = store.algorithms(moves, view.captions)
    structure = algorithms.structure()
    states = shown_states(view, transitions, structure)
    fine = Counter(stop.state for trajectory in view.trajectories for stop in trajectory.path.stops)
    return ProjectAnalysis(
        project=project,
        view=view,
        states=states,
        transitions=transitions,
        structure=structure,
        likeliest=_likeliest(states, algorithms),
        findings=find(view),
        failure_paths=failure_paths(view, algorithms),
        tools=tool_use(view),
        pass_k=pass_k(view.trajectories),
        spending=spending(view),
        fine_states=len(fine),
        seen_once=sum(visits == 1 for visits in fine.values()) / max(1, len(fine)),
    )


def _likeliest(states: dict[str, ShownState], algorithms: GraphAlgorithms) -> dict[str, list[str]]:
    runs = sum(state.starts for state in states.values())
    starts = {state.id: state.starts / runs for state in states.values() if state.starts}
    ends = {
        "success": {state.id: state.stops_ok / state.visits for state in states.values() if state.stops_ok},
        "failure": {
            state.id: state.stops_failed / state.visits for state in states.values() if state.stops_failed
        },
    }
    return {
        outcome: algorithms.likeliest_path(starts, chances) if chances else []
        for outcome, chances in ends.items()
    }
