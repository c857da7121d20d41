"""Gives each run its cause, from the best evidence that there is for it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from agent_reach.analysis.causes.by_reference import cause_by_reference, contrast
from agent_reach.analysis.causes.good_trials import GoodTrials
from agent_reach.analysis.causes.path_guesses import BLOCKING_FLAGS, flag_cause, path_cause
from agent_reach.analysis.causes.write_guesses import WriteGuesses
from agent_reach.checks.checker import FLAG_KINDS
from agent_reach.graph import Cause, Trajectory


class Explained(NamedTuple):
    """How many failures there are, and how many of them have a sure cause, a guess, or neither."""

    failures: int
    sure: int
    guessed: int
    unexplained: int


def find_causes(
    trajectories: Sequence[Trajectory], failed: Sequence[bool], others: Sequence[Trajectory] = ()
) -> list[Cause | None]:
    """One for each run. `others` are further runs of the project, which serve only to compare with.

    A run that has not failed for all we know has a cause only where it misses its expected calls, or is blocked.
    """
    everything = [*trajectories, *others]
    good, guesses = GoodTrials(everything), WriteGuesses(everything)
    return [
        cause_of(run, has_failed, good, guesses) for run, has_failed in zip(trajectories, failed, strict=True)
    ]


def cause_of(run: Trajectory, has_failed: bool, good: GoodTrials, guesses: WriteGuesses) -> Cause | None:
    return _of_failure(run, good, guesses) if has_failed else _of_unverified(run, good)


def explained(causes: Sequence[Cause | None], failed: Sequence[bool]) -> Explained:
    own = [cause for cause, has_failed in zip(causes, failed, strict=True) if has_failed]
    sure, unexplained = sum(cause.sure for cause in own if cause), own.count(None)
    return Explained(len(own), sure, len(own) - sure - unexplained, unexplained)


def _of_failure(run: Trajectory, good: GoodTrials, guesses: WriteGuesses) -> Cause | None:
    found = contrast(run, good)
    cause = found and cause_by_reference(run, found, good)
    if cause and cause.sure:
        return cause
    trials = good.of(run.task_id)
    users_own = {flag.kind for flag in run.checked.flags} - FLAG_KINDS
    cause = flag_cause(run, users_own) or cause or (None if found else guesses.cause(run))
    cause = cause or path_cause(run, trials, wrote_right=bool(found and found.reference.writes))
    if (
        cause
        and not cause.trial
        and trials
        and (nearest := (found and found.reference.trial) or trials[0].trial)
    ):
        return cause._replace(trial=nearest.key)
    return cause


def _of_unverified(run: Trajectory, good: GoodTrials) -> Cause | None:
    if run.verdict != "unknown":
        return None
    found = contrast(run, good) if run.checked.expected is not None else None
    return cause_by_reference(run, found, good) if found and found.firm else flag_cause(run, BLOCKING_FLAGS)
