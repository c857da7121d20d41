"""Names for sets of runs, so that every count on a page can open exactly the runs that it counts.

A name is a kind, then what it is of after a colon: `ending:gave_up`. A state, finding or failure path goes by its
bare id, and a leading `!` stands for all other runs. A count links to the runs that are in each of several sets.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from agent_reach.analysis.findings.suspects.causes import cause_key
from agent_reach.analysis.metrics.agents import by_channel
from agent_reach.analysis.metrics.clusters import first_choices
from agent_reach.analysis.metrics.layers import tag_failures
from agent_reach.analysis.outcomes import Runs, as_runs
from agent_reach.analysis.project import ProjectAnalysis
from agent_reach.analysis.view import GraphView
from agent_reach.graph import stable_id
from agent_reach.model import FAILED_STATUSES

Member = tuple[str, str, int]
"""The name of a set, the set in words, and one of its runs."""
Family = Callable[[], Iterable[Member]]


class RunSet(NamedTuple):
    words: str
    runs: Runs


def set_name(kind: str, *parts: Any) -> str:
    """What is long or made of several parts is hashed."""
    is_plain = len(parts) == 1 and len(str(parts[0])) <= 60
    return f"{kind}:{parts[0] if is_plain else stable_id('', *parts, length=12)}"


class RunSets:
    """Each family of sets is worked out when one of its kinds is first asked for."""

    def __init__(self, view: GraphView) -> None:
        self.view = view
        self._families: dict[str, Family] = {}
        self._sets: dict[Family, dict[str, RunSet]] = {}
        self._fixed: dict[str, RunSet] = {}
        self.add(lambda: _outcomes(view), "verdict", "ending", "version", "with")
        self.add(lambda: _causes(view), "explained", "cause")
        self.add(lambda: _layers(view), "layer", "evidence")
        self.add(lambda: _messages(view), "sent", "unanswered", "unreported", "dropped")
        self.add(lambda: _calls(view), "calls", "fails")
        self.add(lambda: _states(view), "starts", "stops", "way")
        self.add(lambda: _choices(view), "decides", "takes")
        self.put("all", "", range(len(view.trajectories)))
        self.put("failed", view.outcomes.word, np.flatnonzero(view.outcomes.failed))
        self.put(
            "counted",
            "with a verdict" * (view.outcomes.basis == "verdicts"),
            np.flatnonzero(view.outcomes.counted),
        )

    def add(self, family: Family, *kinds: str) -> None:
        self._families |= dict.fromkeys(kinds, family)

    def put(self, name: str, words: str, runs: Iterable[int]) -> None:
        self._fixed[name] = RunSet(words, np.unique(runs if isinstance(runs, np.ndarray) else as_runs(runs)))

    def get(self, name: str) -> RunSet:
        """A set that these runs do not show is empty."""
        if name.startswith("!"):
            words, runs = self.get(name.lstrip("!"))
            return RunSet(f"not {words}", np.setdiff1d(self._fixed["all"].runs, runs, assume_unique=True))
        if (family := self._families.get(name.partition(":")[0])) and family not in self._sets:
            members: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
            for own, words, run in family():
                members[own, words].add(run)
            self._sets[family] = {
                own: RunSet(words, as_runs(sorted(runs))) for (own, words), runs in members.items()
            }
        found = self._sets[family].get(name) if family else self._fixed.get(self.view.shown.get(name, name))
        return found or RunSet("in a set that these runs no longer show", as_runs(()))

    def among(self, names: Sequence[str]) -> RunSet:
        sets = list(map(self.get, ["all", *names]))
        runs = reduce(
            lambda one, other: np.intersect1d(one, other, assume_unique=True), (each.runs for each in sets)
        )
        return RunSet(", ".join(each.words for each in sets if each.words), runs)


def analysis_sets(analysis: ProjectAnalysis) -> RunSets:
    view, sets = analysis.view, RunSets(analysis.view)
    for state in analysis.states.values():
        sets.put(state.id, f"through “{state.caption}”", state.runs)
    for finding in analysis.findings:
        sets.put(finding.id, f"with the finding “{finding.title}”", finding.runs)
        at_state = (run for run, stop in finding.first.items() if view.routes[run][stop] == finding.state)
        sets.put(f"{finding.id}:state", f"meeting it at “{view.captions[finding.state]}”", at_state)
        for detail in finding.details:
            sets.put(set_name(finding.id, "detail", detail.text), f"that {detail.text}", detail.runs)
    for place, path in enumerate(analysis.failure_paths, 1):
        sets.put(path.id, f"on failure path {place}", path.runs)
        sets.put(f"{path.id}:through", f"through {' → '.join(path.stretch)}", path.through)
    return sets


def _outcomes(view: GraphView) -> Iterator[Member]:
    for run, trajectory in enumerate(view.trajectories):
        verdict, version = trajectory.verdict, trajectory.version or ""
        yield (
            f"verdict:{verdict}",
            "without a verdict" if verdict == "unknown" else f"with the verdict {verdict}",
            run,
        )
        yield f"ending:{trajectory.ending}", f"that ended in {trajectory.ending}", run
        yield set_name("version", version), f"of version {version or '(none)'}", run
        yield from [("with:loop", "with a stuck loop", run)] * trajectory.looping
        yield from [("with:error", "with a failed call", run)] * bool(view.call_counts[run, 1])


def _causes(view: GraphView) -> Iterator[Member]:
    for run, cause in enumerate(view.causes):
        how = (
            "with no cause"
            if cause is None
            else "with a sure cause"
            if cause.sure
            else "with a guessed cause"
        )
        yield f"explained:{'none' if cause is None else 'sure' if cause.sure else 'guess'}", how, run
        if cause:
            about = " ".join(filter(None, (cause.kind, cause.tool, cause.argument)))
            yield set_name("cause", *cause_key(cause)), f"with the cause {about}", run


def _layers(view: GraphView) -> Iterator[Member]:
    for tag in tag_failures(view):
        yield f"layer:{tag.layer}", f"tagged {tag.layer}", tag.run
        if tag.layer != "undetermined":
            yield set_name("evidence", *tag.evidence[0]), f"with the evidence “{tag.evidence[0]}”", tag.run


def _messages(view: GraphView) -> Iterator[Member]:
    for pair, sent in by_channel(view).items():
        for run, message in sent:
            unanswered, unreported = not message.answered, message.drop == "unreported"
            kinds = {
                "sent": True,
                "unanswered": unanswered,
                "unreported": unreported,
                "dropped": unanswered or message.drop,
            }
            for kind in filter(kinds.get, kinds):
                yield set_name(kind, *pair), f"with a message {kind} from {pair[0]} to {pair[1]}", run


def _calls(view: GraphView) -> Iterator[Member]:
    for run, trajectory in enumerate(view.trajectories):
        calls = {
            (call.tool, call.status in FAILED_STATUSES)
            for step in trajectory.path.steps
            for call in step.calls
        }
        for tool, failed in calls:
            yield set_name("calls", tool), f"that call {tool}", run
            yield from [(set_name("fails", tool), f"in which {tool} fails", run)] * failed


def _states(view: GraphView) -> Iterator[Member]:
    ways: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for run, route in enumerate(view.routes):
        yield f"starts:{route[0]}", f"that start at “{view.captions[route[0]]}”", run
        yield f"stops:{route[-1]}", f"that stop at “{view.captions[route[-1]]}”", run
        for way in zip(
            route, (step.action for step in view.trajectories[run].path.steps), route[1:], strict=False
        ):
            ways[way].append(run)
    for way, runs in ways.items():
        name, words = (
            set_name("way", *way),
            f"that take {way[1]} from “{view.captions[way[0]]}” to “{view.captions[way[2]]}”",
        )
        yield from ((name, words, run) for run in runs)


def _choices(view: GraphView) -> Iterator[Member]:
    choices: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for run in range(len(view.routes)):
        for choice in first_choices(view, run).items():
            choices[choice].append(run)
    for (state, action), runs in choices.items():
        name, where = set_name("takes", state, action), f"“{view.captions[state]}”"
        for run in runs:
            yield f"decides:{state}", f"that decide at {where}", run
            yield name, f"that first take {action} at {where}", run
