"""The good trials of each task, and what they show about which differences matter."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from agent_reach.analysis.causes.matching import (
    Difference,
    Reference,
    compared_effects,
    differences,
    expected_reference,
    identity,
    trial_reference,
)
from agent_reach.checks.verbs import is_look_up
from agent_reach.graph import Trajectory

Part = tuple[str, str | None]
"""A tool and one of its arguments. Without an argument, it stands for whether the tool is called at all."""

_MOST_WAYS = 12


class Habits(NamedTuple):
    """What good runs do across tasks. They vary in the `free` parts, and agree on the `agreed` ones."""

    free: frozenset[Part]
    agreed: frozenset[Part]

    @classmethod
    def of(cls, varying: Mapping[Part, int], agreeing: Mapping[Part, int]) -> Habits:
        """From the number of tasks whose good trials vary in each part, and agree. One task in three makes it free."""
        free = (part for part, tasks in varying.items() if tasks > 1 and 2 * tasks >= agreeing.get(part, 0))
        return cls(frozenset(free), frozenset(part for part, tasks in agreeing.items() if tasks > 1))


class GoodTrials:
    """Each task keeps only its commonest ways to succeed, so that a thousand trials cost no more than a dozen."""

    def __init__(self, trajectories: Iterable[Trajectory], habits: Habits | None = None) -> None:
        """Give the project's `habits` where these are only some of its runs."""
        by_task: defaultdict[str, list[Trajectory]] = defaultdict(list)
        for trajectory in trajectories:
            if trajectory.verdict == "success":
                by_task[_task(trajectory)].append(trajectory)
        self._ways: dict[str, list[Reference]] = {}
        self._varying: dict[str, set[Part]] = {}
        self._agreeing: dict[str, set[Part]] = {}
        self._look_ups = {task: set.intersection(*map(_look_ups, trials)) for task, trials in by_task.items()}
        for task, trials in by_task.items():
            self._learn(task, trials)
        counts = (Counter(chain(*by_task.values())) for by_task in (self._varying, self._agreeing))
        self._habits = habits or Habits.of(*counts)

    def parts(self, trial: Trajectory) -> tuple[set[Part], set[Part]]:
        """Those that the good trials of its task vary in, and those that they agree on."""
        task = _task(trial)
        return self._varying.get(task, set()), self._agreeing.get(task, set())

    def of(self, task: str | None) -> Sequence[Reference]:
        return self._ways.get(task or "", ())

    def look_up_left_out(self, run: Trajectory, before: int | None) -> str | None:
        """One that its expected calls list or every good trial makes, and that it had not made by this decision."""
        expected = [
            call.tool for call in run.checked.expected or () if not call.is_write and is_look_up(call.tool)
        ]
        called = {call.tool for step in run.path.steps[:before] for call in step.calls}
        usual = sorted(self._look_ups.get(run.task_id or "", ()))
        return next((tool for tool in (*expected, *usual) if tool not in called), None)

    def firm_parts(self, task: str | None, difference: Difference, reference: Reference) -> list[str | None]:
        """The parts of a difference that can be blamed: its arguments, or None for the call as a whole."""
        names: Sequence[str | None] = list(difference.gaps) or [None]
        return [name for name in names if self._is_firm(task or "", difference, name, reference)]

    def is_free(self, task: str | None, tool: str, argument: str | None) -> bool:
        """Whether good runs vary in this: those of the task, or else those of one task in three."""
        part = (tool, argument)
        if part in self._varying.get(task or "", ()):
            return True
        if part in self._agreeing.get(task or "", ()):
            return False
        return part in self._habits.free

    def _is_firm(self, task: str, difference: Difference, name: str | None, reference: Reference) -> bool:
        part, gap = (difference.tool, name), difference.gaps.get(name or "")
        if gap is None:
            # Where a task's own good trials vary, the nearest of them has been chosen already.
            is_nearest = reference.trial is not None and part in self._varying.get(task, ())
            return is_nearest or not self.is_free(task, *part)
        if self.is_free(task, *part):
            return False
        is_agreed = part in self._agreeing.get(task, ()) or part in self._habits.agreed
        return gap == "value" or (gap == "text" and is_agreed)

    def _learn(self, task: str, trials: list[Trajectory]) -> None:
        alike: defaultdict[Hashable, list[Trajectory]] = defaultdict(list)
        for trial in trials:
            alike[frozenset(Counter(map(identity, compared_effects(trial.checked))).items())].append(trial)
        groups = sorted(alike.values(), key=lambda group: (-len(group), group[0].key))[:_MOST_WAYS]
        # The shortest is the easiest to read beside a failed run.
        shortest = [min(group, key=lambda trial: (len(trial.path.steps), trial.key)) for group in groups]
        self._ways[task] = list(map(trial_reference, shortest))

        expected = expected_reference(shortest[0].checked)
        if expected is None and len(trials) == 1:
            return
        usual = expected or self._ways[task][0]
        self._varying[task] = {
            (difference.tool, name)
            for trial in shortest
            for difference in differences(trial.checked, usual)
            for name in difference.gaps or [None]
            if name is None or difference.gaps[name] != "detail" or name not in _stated(difference)
        }
        parts = {(write.tool, name) for write in usual.writes for name in (None, *(write.arguments or ()))}
        self._agreeing[task] = parts - self._varying[task]


def _task(trial: Trajectory) -> str:
    return trial.task_id or f"\n{trial.key}"


def _look_ups(trial: Trajectory) -> set[str]:
    """Those that answered, and that came before its last effect."""
    last = max((write.decision for write in trial.checked.effects), default=None)
    calls = (call for step in trial.path.steps[:last] for call in step.calls)
    return {call.tool for call in calls if call.status == "ok" and is_look_up(call.tool)}


def _stated(difference: Difference) -> Iterable[str]:
    return (difference.needed and difference.needed.arguments) or ()
