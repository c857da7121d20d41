"""Sure causes, grouped by kind, tool and argument. They are counted, and not tested."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from agent_reach.analysis.causes.side_by_side import stop_of
from agent_reach.analysis.findings.suspects.suspect import Detail, Suspect
from agent_reach.analysis.outcomes import Runs
from agent_reach.analysis.view import GraphView
from agent_reach.graph import Cause, stable_id
from agent_reach.reducer.gists import mask

_LONGEST_IN_A_TITLE = 40
_REFUSED = "was refused with "
_ADVICE = {
    "extra_call": "Say in the prompt when {tool} must not be called, or have the tool refuse when it is not allowed.",
    "missing_call": "Read why the agent stops short in the examples, and say in the prompt when {tool} is called for.",
    "wrong_argument": "Say in the description of {tool} how to choose {argument}, and have the tool check it.",
}
_ADVICE_BY_CIRCUMSTANCE = {
    _REFUSED: "The agent knows that {tool} is needed, and its call is refused. Mend what the refusal names.",
    "wrote a tool call as text": "The model's calls are not being parsed. Check the tool-call parser and chat template.",
    "handed off": "The agent hands off what it could do itself. Say in the prompt when a hand-off is right.",
    "stopped after": "A look-up fails or finds nothing, and the agent stops. Check its arguments, and have it retry.",
    "left out the look-up": "Have the agent make that look-up before it decides about {tool}.",
    "made the value up": "Have the agent look {argument} up, or ask for it, before it calls {tool}.",
    "repeated a call": "Have {tool} answer plainly that it is done, or make it ignore a repeat.",
}


class CommonestCause(NamedTuple):
    """`finding` is the id of the finding that holds it. A guess is in none."""

    title: str
    runs: int
    finding: str | None
    key: tuple[bool, str, str, str]

    @property
    def sure(self) -> bool:
        return self.finding is not None


def sure_causes(view: GraphView) -> Iterator[Suspect]:
    groups: defaultdict[tuple[str, str, str], dict[int, Cause]] = defaultdict(dict)
    for run, cause in enumerate(view.causes):
        if cause and cause.sure:
            groups[cause.kind, cause.tool or "", cause.argument or ""][run] = cause
    for (kind, tool, argument), members in sorted(groups.items()):
        causes = list(members.values())
        runs = ((run, view.trajectories[run]) for run in members)
        yield Suspect(
            kind,
            ("cause", kind, tool, argument),
            cause_title(causes),
            _advice(causes).format(tool=tool, argument=argument),
            {run: min(len(each.path.steps), stop_of(each, members[run]) + 1) for run, each in runs},
            defect=True,
            tool=tool,
            argument=argument or None,
            details=_details(members),
        )


def cause_key(cause: Cause) -> tuple[bool, str, str, str]:
    return cause.sure, cause.kind, cause.tool or "", cause.argument or ""


def commonest_cause(view: GraphView, runs: Runs) -> CommonestCause | None:
    """Among these runs."""
    groups: defaultdict[tuple[bool, str, str, str], list[Cause]] = defaultdict(list)
    for cause in filter(None, (view.causes[run] for run in runs.tolist())):
        groups[cause_key(cause)].append(cause)
    if not groups:
        return None
    is_sure, kind, tool, _ = key = max(sorted(groups), key=lambda key: (len(groups[key]), key[0]))
    guessed = kind.replace("_", " ").capitalize() + f" ({tool})" * bool(tool)
    finding = stable_id("f", "cause", *key[1:], length=10) if is_sure else None
    return CommonestCause(cause_title(groups[key]) if is_sure else guessed, len(groups[key]), finding, key)


def cause_title(causes: Sequence[Cause]) -> str:
    """For causes of one kind, tool and argument. It names a wrong value that most of them share."""
    kind, tool, argument = causes[0].kind, causes[0].tool, causes[0].argument
    if kind == "extra_call":
        return f"Needless call: the agent makes a change with {tool} that the task does not need"
    if kind == "missing_call":
        return f"Missing call: the task needs {tool}, and the agent never gets it done"
    title = f"Wrong argument: the agent calls {tool} with the wrong {argument}"
    value, count = Counter(cause.given or "" for cause in causes).most_common(1)[0]
    if count > 1 and 2 * count > len(causes) and len(value) <= _LONGEST_IN_A_TITLE:
        return f"{title}, {'always' if count == len(causes) else 'mostly'} {value}"
    return title


def _advice(causes: Sequence[Cause]) -> str:
    for start, advice in _ADVICE_BY_CIRCUMSTANCE.items():
        if 2 * sum((cause.circumstance or "").startswith(start) for cause in causes) > len(causes):
            return advice
    return _ADVICE[causes[0].kind]


def _details(causes: Mapping[int, Cause]) -> tuple[Detail, ...]:
    """The commonest ways in which it came about. Refusals that differ only in their particulars are one way."""
    alike: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for run, cause in causes.items():
        way = cause.circumstance or f"gave {cause.given} where {cause.needed} was needed"
        alike[mask(way.strip("”").replace("“", "")) if way.startswith(_REFUSED) else way][run] = way
    ranked = sorted(alike.values(), key=lambda ways: -len(ways))[:3]
    if shared := [_detail(ways) for ways in ranked if len(ways) > 1]:
        return tuple(shared)
    example = _detail(ranked[0])
    return (example._replace(text=example.text + ", and no two are alike" * (len(causes) > 1)),)


def _detail(ways: Mapping[int, str]) -> Detail:
    wordings = Counter(ways.values())
    way = wordings.most_common(1)[0][0]
    if way.startswith(_REFUSED):
        way = way.replace(_REFUSED, "had it refused with " + "the like of " * (len(wordings) > 1), 1)
    return Detail(tuple(ways), way)
