"""Sets a run's effects against the writes that were needed, and lists what differs. Their order does not matter."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from agent_reach.analysis.causes.values import Gap, argument_gaps, comparable
from agent_reach.graph import Checked, Trajectory, Write

_MOST_PAIRED = 30


class Needed(NamedTuple):
    """A write that the task needs. `decision` is where a good trial made it. Without `arguments`, any will do."""

    tool: str
    arguments: Mapping[str, Any] | None
    decision: int | None = None


class Reference(NamedTuple):
    """What a run is held against: its expected calls, or the effects of the good trial `trial`."""

    writes: tuple[Needed, ...]
    key_fingerprint: str | None
    trial: Trajectory | None = None


class Difference(NamedTuple):
    """`made` is the effect at fault, or for a missing call the attempt that was refused, if there was one."""

    kind: Literal["extra_call", "missing_call", "wrong_argument"]
    tool: str
    made: Write | None
    needed: Needed | None
    gaps: Mapping[str, Gap]


def expected_reference(checked: Checked) -> Reference | None:
    if checked.expected is None:
        return None
    writes = tuple(Needed(call.tool, call.arguments) for call in checked.expected if call.is_write)
    return Reference(writes, checked.expected_fingerprint)


def trial_reference(trial: Trajectory) -> Reference:
    effects = compared_effects(trial.checked)
    writes = tuple(Needed(write.tool, write.arguments, write.decision) for write in effects)
    return Reference(writes, trial.checked.key_fingerprint, trial)


def compared_effects(checked: Checked, needed: Sequence[Needed] = ()) -> list[Write]:
    """No two good runs edit files or use a shell alike, so such effects count only where a task expects their tool."""
    expected = {write.tool for write in needed}
    return [write for write in checked.effects if not write.in_workspace or write.tool in expected]


def identity(write: Write | Needed) -> Hashable:
    return write.tool, comparable(write.arguments)


def differences(checked: Checked, reference: Reference) -> list[Difference]:
    """The earliest first. A needed write that was never tried comes last."""
    one_key = checked.key_fingerprint is not None and checked.key_fingerprint == reference.key_fingerprint
    extra, missing = _unmatched(compared_effects(checked, reference.writes), reference.writes)
    found = []
    for tool in {**extra, **missing}:
        found += _paired(tool, extra.get(tool, []), missing.get(tool, []), one_key)
    found = [
        each._replace(made=_attempt(checked, each.needed, one_key)) if each.needed and not each.made else each
        for each in found
    ]
    return sorted(found, key=lambda each: (each.made is None, each.made and each.made.decision))


def _unmatched(
    effects: Sequence[Write], needed: Sequence[Needed]
) -> tuple[dict[str, list[Write]], dict[str, list[Needed]]]:
    """What is left of each, by tool, once equal calls have cancelled out."""
    wanted = [(identity(write), write) for write in needed]
    unmet = Counter(key for key, _ in wanted)
    extra: defaultdict[str, list[Write]] = defaultdict(list)
    missing: defaultdict[str, list[Needed]] = defaultdict(list)
    for effect in effects:
        if unmet[key := identity(effect)] > 0:
            unmet[key] -= 1
        else:
            extra[effect.tool].append(effect)
    for key, write in wanted:
        if unmet[key] > 0:
            unmet[key] -= 1
            missing[write.tool].append(write)
    return extra, missing


def _paired(tool: str, extra: list[Write], missing: list[Needed], one_key: bool) -> list[Difference]:
    """The nearest calls of one tool are taken for the same call, made wrongly."""
    pairs = [
        (_gaps(made, needed, one_key), one, other)
        for one, made in enumerate(extra[:_MOST_PAIRED])
        for other, needed in enumerate(missing[:_MOST_PAIRED])
    ]
    pairs.sort(key=lambda pair: _distance(pair[0]))
    spare, unmet = dict(enumerate(extra)), dict(enumerate(missing))
    found = []
    for gaps, one, other in pairs:
        if one in spare and other in unmet:
            found.append(Difference("wrong_argument", tool, spare.pop(one), unmet.pop(other), gaps))
    # Past the limit they are paired in the order made.
    for one, other in list(zip(spare, unmet, strict=False)):
        made, needed = spare.pop(one), unmet.pop(other)
        found.append(Difference("wrong_argument", tool, made, needed, _gaps(made, needed, one_key)))
    return [
        *(each for each in found if each.gaps),
        *(Difference("extra_call", tool, made, None, {}) for made in spare.values()),
        *(Difference("missing_call", tool, None, needed, {}) for needed in unmet.values()),
    ]


def _attempt(checked: Checked, needed: Needed, one_key: bool) -> Write | None:
    """The refused call nearest to the needed one, unless it was rather a first try at a write that went through."""
    own = [write for write in checked.writes if write.tool == needed.tool][-_MOST_PAIRED:]
    done = [Needed(write.tool, write.arguments) for write in own if write.worked]

    def distance(write: Write, target: Needed) -> tuple[int, int]:
        return _distance(_gaps(write, target, one_key))

    attempts = [
        write
        for write in own
        if write.refusal and all(distance(write, needed) <= distance(write, other) for other in done)
    ]
    return min(attempts, key=lambda write: distance(write, needed), default=None)


def _gaps(made: Write, needed: Needed, one_key: bool) -> dict[str, Gap]:
    return (
        {} if needed.arguments is None else argument_gaps(made.arguments, needed.arguments, one_key=one_key)
    )


def _distance(gaps: Mapping[str, Gap]) -> tuple[int, int]:
    return sum(gap != "detail" for gap in gaps.values()), len(gaps)
