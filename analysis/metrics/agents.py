"""The agent matrix: what became of each message that one agent addressed to another."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from agent_reach.analysis.outcomes import Runs, as_runs
from agent_reach.analysis.rates import Rate
from agent_reach.analysis.view import GraphView
from agent_reach.graph import Step

Drop = Literal["ignored", "unreported"]

UNNAMED = "agent"
_KINDS_LISTED = 5
_RECURRING = 3


@dataclass(slots=True)
class Message:
    """`stop` is where the run stands once it is sent.

    It is `answered` if the addressee acts before the sender's next addressed message. `acted` and
    `reported` allow until the sender's next message to that same addressee, so that handing out work to
    several agents at once drops nothing. A message that `is_report` answers another, and asks for nothing.
    `kind` is a gist that it shares with the messages worded like it.
    """

    sender: str
    addressee: str
    stop: int
    wording: str | None
    is_report: bool
    answered: bool = False
    acted: bool = False
    reported: bool = False
    kind: str = ""

    @property
    def drop(self) -> Drop | None:
        if self.is_report or self.reported:
            return None
        return "unreported" if self.acted else "ignored"


class MessageGroup(NamedTuple):
    """Messages worded alike."""

    gist: str
    sent: int
    unanswered: int
    unreported: int


@dataclass(frozen=True)
class Channel:
    """One sender and addressee. `runs` hold a message that went unanswered or unreported.

    `failure` is over those runs, and `elsewhere` over the other runs in which this sender wrote to it.
    """

    sender: str
    addressee: str
    sent: int
    unanswered: int
    unreported: int
    kinds: list[MessageGroup]
    runs: Runs
    failure: Rate
    elsewhere: Rate
    endings: Counter[str]


def messages_in(steps: Sequence[Step]) -> list[Message]:
    sent: list[Message] = []
    latest: dict[str, Message] = {}
    inboxes: defaultdict[str, dict[str, Message]] = defaultdict(dict)
    for stop, step in enumerate(steps, 1):
        agent = step.agent or UNNAMED
        is_report = False
        for sender, message in inboxes[agent].items():
            message.acted = True
            message.answered |= latest[sender] is message
            # What is said to no one in particular reaches the sender too.
            if step.recipient == sender or not (step.calls or step.recipient):
                is_report |= step.recipient == sender and not (message.reported or message.is_report)
                message.reported = True
        if step.recipient:
            sent.append(Message(agent, step.recipient, stop, step.wording, is_report))
            latest[agent] = inboxes[step.recipient][agent] = sent[-1]
    return sent


def by_channel(view: GraphView) -> dict[tuple[str, str], list[tuple[int, Message]]]:
    """Each sender and addressee's messages, with the runs that hold them."""
    channels: defaultdict[tuple[str, str], list[tuple[int, Message]]] = defaultdict(list)
    for run, trajectory in enumerate(view.trajectories):
        if any(step.recipient for step in trajectory.path.steps):
            for message in messages_in(trajectory.path.steps):
                channels[message.sender, message.addressee].append((run, message))
    wordings = {wording.id: wording.gist for wording in view.wordings}
    for sent in channels.values():
        # A format that recurs is a kind of its own, however near in meaning it is to another.
        gists = [_own_gist(view, run, message) for run, message in sent]
        uses = Counter(gists)
        for (_, message), gist in zip(sent, gists, strict=True):
            is_format = gist and uses[gist] >= _RECURRING
            message.kind = gist if is_format else wordings.get(message.wording or "", "(with a tool call)")
    return channels


def _own_gist(view: GraphView, run: int, message: Message) -> str:
    follows_at_once = view.signatures[view.routes[run][message.stop]].event == "message"
    return view.trajectories[run].path.stops[message.stop].gist if follows_at_once else ""


def agent_matrix(view: GraphView) -> list[Channel]:
    """Busiest first."""
    channels = []
    for pair, sent in sorted(by_channel(view).items(), key=lambda item: (-len(item[1]), item[0])):
        messages = [message for _, message in sent]
        runs = {run for run, message in sent if not message.answered or message.drop}
        channels.append(
            Channel(
                *pair,
                *_counts(messages),
                kinds=sorted(_kinds(messages), key=_worst_first)[:_KINDS_LISTED],
                runs=as_runs(sorted(runs)),
                failure=view.outcomes.failure_rate(as_runs(runs)),
                elsewhere=view.outcomes.failure_rate(as_runs({run for run, _ in sent} - runs)),
                endings=Counter(view.trajectories[run].ending for run in sorted(runs)),
            )
        )
    return channels


def channel_json(channel: Channel, view: GraphView) -> dict[str, Any]:
    return {
        "from": channel.sender,
        "to": channel.addressee,
        "sent": channel.sent,
        "unanswered": channel.unanswered,
        "unreported": channel.unreported,
        "kinds": [kind._asdict() for kind in channel.kinds],
        "failure": channel.failure.to_json(),
        "failure_elsewhere": channel.elsewhere.to_json(),
        "endings": dict(channel.endings.most_common()),
        "run_ids": sorted(view.trajectories[run].run_id for run in channel.runs.tolist()),
    }


def _counts(messages: Sequence[Message]) -> tuple[int, int, int]:
    unanswered = sum(not message.answered for message in messages)
    return len(messages), unanswered, sum(message.drop == "unreported" for message in messages)


def _kinds(messages: Sequence[Message]) -> Iterator[MessageGroup]:
    alike: defaultdict[str, list[Message]] = defaultdict(list)
    for message in messages:
        alike[message.kind].append(message)
    kinds = (MessageGroup(gist, *_counts(members)) for gist, members in alike.items())
    return (kind for kind in kinds if kind.unanswered or kind.unreported)


def _worst_first(kind: MessageGroup) -> tuple[int, int, str]:
    return -kind.unanswered - kind.unreported, kind.sent, kind.gist
