"""Groups the paths of failed runs by shared prefix and shared stretch."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from agent_reach.analysis.outcomes import Runs, as_runs
from agent_reach.analysis.rates import Rate
from agent_reach.analysis.view import GraphView, step_name
from agent_reach.graph import REPLY, Step, stable_id
from agent_reach.store.algorithms import GraphAlgorithms, jaccard

Steps = tuple[str, ...]

_MOST_PATHS = 1_500
_LONGEST_PREFIX = 4


@dataclass(frozen=True)
class Fork:
    """A state where this cluster's runs mostly took `action` and the runs that went well mostly did not."""

    state: str
    action: str
    instead: str
    share: float
    share_of_good: float


@dataclass(frozen=True)
class FailurePath:
    """`steps` and `states` are those of its most typical run, `example`. Repeated steps are told once.

    Most of its runs begin with `prefix` and contain `stretch`. `stretch_failure` is over all runs that do.
    """

    id: str
    runs: Runs
    share: float
    example: int
    steps: Steps
    states: tuple[str, ...]
    prefix: Steps
    stretch: Steps
    stretch_failure: Rate
    fork: Fork | None


def failure_paths(view: GraphView, algorithms: GraphAlgorithms) -> list[FailurePath]:
    """Largest first. Paths are compared by their actions, so folding has no bearing on the clusters."""
    takers: defaultdict[Steps, list[int]] = defaultdict(list)
    for run, trajectory in enumerate(view.trajectories):
        takers[_outline(trajectory.path.steps)].append(run)
    failed = view.outcomes.failed.tolist()
    failures = {
        path: runs for path, taken in takers.items() if (runs := [run for run in taken if failed[run]])
    }
    if not failures:
        return []
    paths = sorted(failures, key=lambda path: (-len(failures[path]), path))
    total = sum(map(len, failures.values()))
    features = [_features(path) for path in paths]
    shares = [len(failures[path]) / total for path in paths]

    holders: defaultdict[Steps, list[int]] = defaultdict(list)
    for path, runs in takers.items():
        for stretch in _stretches(path):
            holders[stretch] += runs
    good = _choices(view, np.flatnonzero(view.outcomes.counted & ~view.outcomes.failed).tolist())
    clusters = []
    for group in _groups(features, shares, algorithms):
        members = {paths[index]: failures[paths[index]] for index in group}
        leading = [features[index] for index in group[:200]]
        typical = paths[
            group[int(np.argmax(jaccard(leading, leading) @ [shares[index] for index in group[:200]]))]
        ]
        runs = sorted(run for taken in members.values() for run in taken)
        stretch = _telling_stretch(members, holders, len(view.trajectories))
        clusters.append(
            FailurePath(
                id=stable_id("p", *typical, length=10),
                runs=as_runs(runs),
                share=len(runs) / total,
                example=members[typical][0],
                steps=typical,
                states=tuple(state for state, _ in groupby(view.routes[members[typical][0]])),
                prefix=_shared_prefix(members),
                stretch=stretch,
                stretch_failure=view.outcomes.failure_rate(as_runs(holders.get(stretch, runs))),
                fork=_fork(_choices(view, runs), good, len(runs)),
            )
        )
    return sorted(clusters, key=lambda cluster: (-len(cluster.runs), cluster.steps))


def _outline(steps: Sequence[Step]) -> Steps:
    """Where there are tool calls, they tell the story, and the replies between them only blur it."""
    if any(step.calls for step in steps):
        steps = [step for step in steps if step.action != REPLY]
    return tuple(name for name, _ in groupby(map(step_name, steps)))


def _stretches(path: Steps) -> set[Steps]:
    return {path[start : start + size] for size in (1, 2, 3) for start in range(len(path) - size + 1)}


def _features(path: Steps) -> frozenset[str]:
    prefixes = (("start", *path[:size]) for size in range(1, _LONGEST_PREFIX + 1))
    return frozenset(
        map(
            "\n".join, (*prefixes, *(each for each in _stretches(path) if len(each) < 3), (*path[-1:], "end"))
        )
    )


def _groups(
    features: list[frozenset[str]], shares: list[float], algorithms: GraphAlgorithms
) -> list[list[int]]:
    """Only the commonest paths are clustered, as the cost is quadratic. The rest join the nearest of them."""
    groups = sorted(map(sorted, algorithms.communities(features[:_MOST_PATHS], shares[:_MOST_PATHS])))
    group_of = {index: group for group in groups for index in group}
    for start in range(_MOST_PATHS, len(features), _MOST_PATHS):
        nearest = jaccard(features[start : start + _MOST_PATHS], features[:_MOST_PATHS]).argmax(axis=1)
        for index, neighbour in enumerate(nearest.tolist(), start):
            group_of[neighbour].append(index)
    return groups


def _shared_prefix(members: dict[Steps, list[int]]) -> Steps:
    counts: Counter[Steps] = Counter()
    for path, runs in members.items():
        for size in range(min(len(path), 8) + 1):
            counts[path[:size]] += len(runs)
    return max((prefix for prefix, count in counts.items() if 2 * count > counts[()]), key=len)


def _telling_stretch(
    members: dict[Steps, list[int]], holders: dict[Steps, list[int]], all_runs: int
) -> Steps:
    """The stretch that is commonest here, set against how common it is in other runs."""
    size = sum(map(len, members.values()))
    counts: Counter[Steps] = Counter()
    for path, runs in members.items():
        counts.update(dict.fromkeys(_stretches(path), len(runs)))

    def contrast(stretch: Steps) -> tuple[float, int, Steps]:
        outside = (len(holders[stretch]) - counts[stretch]) / max(1, all_runs - size)
        return round(counts[stretch] / size - outside, 6), len(stretch), stretch

    return max((stretch for stretch, count in counts.items() if 2 * count >= size), key=contrast, default=())


def _choices(view: GraphView, runs: Sequence[int]) -> dict[str, Counter[str]]:
    """What these runs did on first reaching each state."""
    choices: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        taken = list(zip(view.routes[run], view.trajectories[run].path.steps, strict=False))
        for state, step in dict(reversed(taken)).items():
            choices[state][step.action] += 1
    return choices


def _fork(bad: dict[str, Counter[str]], good: dict[str, Counter[str]], size: int) -> Fork | None:
    forks = []
    for state, taken in sorted(bad.items()):
        others = good.get(state, Counter())
        if others.total() >= 3 and taken.total() >= max(2, size / 4):
            action, count = taken.most_common(1)[0]
            instead = others.most_common(1)[0][0]
            fork = Fork(state, action, instead, count / taken.total(), others[action] / others.total())
            if instead != action and fork.share - fork.share_of_good >= 0.25:
                forks.append(((fork.share - fork.share_of_good) * taken.total(), fork))
    return max(forks, key=lambda each: each[0])[1] if forks else None
