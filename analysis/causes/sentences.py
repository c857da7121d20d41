"""Says in a sentence how a run's effects differ from what was needed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from agent_reach.analysis.causes.matching import Difference, Reference, identity
from agent_reach.analysis.causes.values import alike, unshared
from agent_reach.checks.refusals import is_search
from agent_reach.graph import Trajectory

MADE_UP = "made the value up"
_LONGEST = 90
_ENDINGS = {
    "handed_off": "handed off to a person",
    "gave_up": "said that it could not",
    "max_turns": "hit the turn limit",
    "timeout": "timed out",
    "error": "ended in an error",
    "unfinished": "stopped without a reply",
    "replied": "ended with a reply",
}


def wrong_argument(difference: Difference, argument: str, reference: Reference) -> tuple[str, str, str]:
    """The sentence, then the value given and the value needed, each cut down to where they differ."""
    assert difference.made and difference.needed and difference.needed.arguments is not None
    one, other = difference.made.arguments.get(argument), difference.needed.arguments.get(argument)
    given, needed = map(spelled, _where_they_differ(one, other))
    did = f"without {argument}" if one is None else f"with {argument} {given}"
    wanted = "a good trial used" if reference.trial else "the task needed"
    others = [name for name, gap in difference.gaps.items() if name != argument and gap != "detail"]
    also = f" It also differs in {', '.join(others[:4])}." * bool(others)
    return f"Called {difference.tool} {did}; {wanted} {needed}.{also}", given, needed


def how_it_differs(difference: Difference, argument: str, run: Trajectory) -> str | None:
    """What runs with different wrong values may have in common. None where only the values themselves tell."""
    made, needed = difference.made, difference.needed
    assert made and needed and needed.arguments is not None
    one, other = made.arguments.get(argument), needed.arguments.get(argument)
    for flag in run.checked.flags:
        if (flag.kind, flag.decision) == (
            "invented_argument",
            made.decision,
        ) and f" as {argument}," in flag.text:
            return MADE_UP
    if one is None:
        return "left it out"
    if isinstance(one, list) and isinstance(other, list):
        own, theirs = unshared(one, other)
        if len(own) != len(theirs):
            return f"gave too {'many' if len(own) > len(theirs) else 'few'} items"
        one, other = (own[0], theirs[0]) if own else (None, None)
    if isinstance(one, dict) and isinstance(other, dict) and (names := _differing(one, other)):
        return f"got its {' and '.join(sorted(names)[:3])} wrong"
    return None


def extra_call(
    difference: Difference, run: Trajectory, reference: Reference, lacking: list[str]
) -> tuple[str, str]:
    """The sentence, and its circumstance. `lacking` names the needed tools that the run never used."""
    made = difference.made
    assert made
    who = "a good trial" if reference.trial else "the task"
    call = call_text(made.tool, made.arguments)
    if any(
        each.decision < made.decision and identity(each) == identity(made) for each in run.checked.effects
    ):
        return f"Called {call} again, though it had gone through.", "repeated a call that had gone through"
    if lacking:
        verb = "called" if reference.trial else "needed"
        return f"Called {call}, where {who} {verb} {lacking[0]}.", f"should have called {lacking[0]} instead"
    if not reference.writes:
        verb = "changed nothing" if reference.trial else "needed no change"
        return f"Called {call}; {who} {verb}.", "should have changed nothing"
    if any(write.tool == made.tool for write in reference.writes):
        verb = "made" if reference.trial else "needed"
        return f"Called {call}, beyond the calls that {who} {verb}.", "made it more often than needed"
    verb = "did without" if reference.trial else "did not need"
    return f"Called {call}, which {who} {verb}.", "made it besides what was needed"


def missing_call(
    difference: Difference, run: Trajectory, reference: Reference, skipped: str | None
) -> tuple[str, str]:
    """The sentence, and its circumstance."""
    assert difference.needed
    call = call_text(difference.tool, difference.needed.arguments)
    which = "a good trial made" if reference.trial else "the task needed"
    if difference.made:
        refusal = difference.made.refusal
        return (
            f"Tried {difference.tool} and was refused with {refusal}; {which} {call}.",
            f"was refused with {refusal}",
        )
    instead = what_it_did_instead(run)
    if instead == _ENDINGS["replied"] and any(write.tool == difference.tool for write in run.checked.effects):
        instead = "made only some of the calls needed"
    elif skipped and instead in (_ENDINGS["replied"], _ENDINGS["gave_up"], _ENDINGS["handed_off"]):
        instead = skipping(skipped)
    return f"Never called {call}, which {which}. It {instead}.", instead


def skipping(look_up: str) -> str:
    return f"left out the look-up with {look_up}"


def what_it_did_instead(run: Trajectory) -> str:
    kinds = {flag.kind for flag in run.checked.flags}
    if "call_as_text" in kinds:
        return "wrote a tool call as text"
    if "unbacked_claim" in kinds:
        return "said that the change was made"
    if run.looping:
        return "got stuck in a loop"
    calls = [call for step in run.path.steps for call in step.calls]
    if run.ending in ("replied", "gave_up") and calls:
        if calls[-1].status == "error":
            return f"stopped after {calls[-1].tool} failed"
        if calls[-1].status == "empty" and is_search(calls[-1].tool):
            return f"stopped after {calls[-1].tool} found nothing"
    return _ENDINGS[run.ending]


def call_text(tool: str, arguments: Mapping[str, Any] | None) -> str:
    """The call with as many of its short arguments as fit."""
    shown = [f"{name}={spelled(value)}" for name, value in (arguments or {}).items()]
    kept: list[str] = []
    for part in shown:
        if not kept or len(part) + sum(map(len, kept)) <= _LONGEST:
            kept.append(part)
    return f"{tool}({', '.join(kept + ['…'] * (len(kept) < len(shown)))})" if shown else tool


def spelled(value: Any, longest: int = 2 * _LONGEST) -> str:
    """A value as a person would write it, on one line."""
    if value in (None, "", [], {}):
        return "none"
    if isinstance(value, list):
        text = ", ".join(spelled(item, longest) for item in value)
    elif isinstance(value, dict):
        text = "{" + ", ".join(f"{name}: {spelled(item, longest)}" for name, item in value.items()) + "}"
    else:
        text = " ".join(value.split()) if isinstance(value, str) else json.dumps(value)
    text = text if len(text) <= longest else f"{text[:longest]}…"
    return f"“{text}”" if isinstance(value, str) and " " in text else text


def _where_they_differ(one: Any, other: Any) -> tuple[Any, Any]:
    if isinstance(one, list) and isinstance(other, list):
        own, theirs = unshared(one, other)
        if len(own) == len(theirs) == 1:
            return _where_they_differ(own[0], theirs[0])
        return (own, theirs) if own and theirs else (one, other)
    if isinstance(one, dict) and isinstance(other, dict):
        names = _differing(one, other)
        return {name: one.get(name) for name in names}, {name: other.get(name) for name in names}
    if isinstance(one, str) and isinstance(other, str) and max(len(one), len(other)) > _LONGEST:
        apart = (
            place
            for place, pair in enumerate(zip(one, other, strict=False))
            if pair[0].lower() != pair[1].lower()
        )
        start = max(0, next(apart, min(len(one), len(other))) - 20)
        return _window(one, start), _window(other, start)
    return one, other


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Fields that only one has are named only where the rest agree."""
    names = [name for name in {**other, **one} if not alike(one.get(name), other.get(name))]
    return [name for name in names if name in one and name in other] or names


def _window(text: str, start: int) -> str:
    end = start + _LONGEST
    return "…" * (start > 0) + text[start:end] + "…" * (len(text) > end)
