"""The two sides of a diff, and how they are put on one set of states and one basis."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from agent_reach.analysis.agent_setup import Setup, read_setup
from agent_reach.analysis.diff.matching import matches
from agent_reach.analysis.outcomes import Basis, Outcomes, judge
from agent_reach.analysis.project import read_view
from agent_reach.analysis.view import View, make_view
from agent_reach.errors import InputError
from agent_reach.graph import Filter, Path, Settings, State, Trace, Wording
from agent_reach.reducer.fold import Fold
from agent_reach.store.protocol import Store


@dataclass(frozen=True)
class Side:
    """`setup` is None for an export that holds none."""

    name: str
    settings: Settings
    traces: Sequence[Trace]
    states: Sequence[State]
    wordings: Sequence[Wording]
    setup: Setup | None


def version_side(store: Store, project: str, version: str) -> Side:
    with store.snapshot():
        stored, view = read_view(store, project, Filter(versions=(version,)))
        if not view.traces:
            known = ", ".join(sorted({trace.version or '""' for trace in store.traces(project)}))
            raise InputError(
                f"{version!r} is neither a path nor a version in {project!r}, which has: {known}."
            )
        setup = read_setup(store, project, view.traces)
    return Side(version or "(no version)", stored.settings, view.traces, view.states, view.wordings, setup)


def join(before: Side, after: Side) -> tuple[View, bool]:
    """One view of the runs before and then after, and whether their states had to be matched up."""
    _require_same_settings(before, after)
    states = list({state.id: state for state in (*before.states, *after.states)}.values())
    wordings = list({wording.id: wording for wording in (*before.wordings, *after.wordings)}.values())
    if any(len({len(each.vector) for each in group}) > 1 for group in (states, wordings)):
        raise InputError("The two sides' vectors differ in size, so different embedders made them.")
    same = matches(before, after)
    traces = [
        _renamed(trace, same, side) for side, each in enumerate((before, after)) for trace in each.traces
    ]
    runs = Counter(state for trace in traces for state in {stop.state for stop in trace.path.stops})
    shown = Fold(states, runs, len(traces), before.settings.threshold).shown
    view = make_view(traces, states, wordings, shown)
    return replace(view, outcomes=_common_basis(view, len(before.traces))), bool(same)


def _require_same_settings(before: Side, after: Side) -> None:
    for what, one, other in (
        ("embedder", before.settings.embed_model, after.settings.embed_model),
        ("threshold", before.settings.threshold, after.settings.threshold),
        ("reducer version", before.settings.reducer_version, after.settings.reducer_version),
    ):
        if one != other:
            raise InputError(
                f"{before.name} was made with the {what} {one} and {after.name} with {other}, so their states "
                "cannot be compared. Run `agent-reach rebuild` on one and export it again, or diff the runs."
            )


def _renamed(trace: Trace, same: dict[str, str], side: int) -> Trace:
    """The key gains its side, since both sides may hold a run with one id and version."""
    stops, steps = trace.path
    if same:
        stops = tuple(stop._replace(state=same.get(stop.state, stop.state)) for stop in stops)
        steps = tuple(step._replace(wording=same.get(step.wording or "", step.wording)) for step in steps)
    return replace(trace, key=f"{side}{trace.key}", path=Path(stops, steps))


def _common_basis(view: View, split: int) -> Outcomes:
    """Verdicts on one side cannot be set against trouble on the other."""
    sides = judge(view.traces[:split]), judge(view.traces[split:])
    bad_endings = sides[0].bad_endings | sides[1].bad_endings
    troubled = np.array([trace.ending in bad_endings or trace.looping for trace in view.traces], bool)
    bases = {side.basis for side in sides}
    basis: Basis = "trouble" if "trouble" in bases else "mixed" if "mixed" in bases else "verdicts"
    known = np.array([basis != "trouble" and trace.verdict != "unknown" for trace in view.traces], bool)
    failed = known & np.array([trace.verdict == "failure" for trace in view.traces], bool)
    if basis != "verdicts":
        failed, known = failed | (troubled & ~known), np.ones(len(known), bool)
    return replace(
        view.outcomes, basis=basis, counted=known, failed=failed, troubled=troubled, bad_endings=bad_endings
    )
