"""`objection`: the user corrects the agent or pushes back."""

from __future__ import annotations

import re
from collections.abc import Iterator

from agent_reach.checks.decisions import Decisions, quoted
from agent_reach.model import Flag

_OBJECTION = re.compile(
    r"\b(?:that|this|it)(?:'s| is| was) (?:not (?:right|correct|true|what|the one|acceptable|fair)|wrong"
    r"|incorrect|unacceptable)"
    r"|\b(?:that|this|it) (?:isn't|wasn't|can't be|doesn't (?:seem|sound|look)) (?:right|correct|true|what)"
    r"|\bI (?:didn't|did not|never) (?:ask|say|agree|authori[sz]e|request|tell you)"
    r"|\bI(?:'ve| have)? (?:already|just) (?:told|said|gave)"
    r"|\bno,? I (?:said|meant|asked|wanted)\b|\byou(?:'ve| have| are|'re)? (?:made a mistake|misunderst"
    r"|mistaken|wrong|got it wrong|forgot)"
    r"|\byou (?:\w+ed|sent|put|gave|got) the wrong\b|\bwhy did you\b"
    r"|\bthere(?:'s| is| must be| seems to be| might be| may be|'s been| has been) (?:an?|some) (?:mistake"
    r"|error|mix-?up|misunderstanding)"
    r"|\bare you sure(?! you (?:want|wish))\b|\bplease reconsider|\bI (?:must )?insist\b|\bI disagree\b"
    r"|\b(?:undo|revert) (?:that|this|it)\b"
    r"|不对|不是(?:这个|这样|这么|那个)|(?:你|搞|弄|订|写|发|理解)错了|我(?:说的是|要的是|没(?:有)?(?:让|说"
    r"|要求|同意))|我不是说|我(?:已经|刚才)说过|你确定吗|不能接受",
    re.I,
)
_ONLY_ASKING = re.compile(r"对不对|如果不对|\bif (?:that|this|it|there)\b", re.I)
_WINDOW = 600


def flags(run: Decisions) -> Iterator[Flag]:
    """The flag is on the decision that the user answers."""
    for decision, index in enumerate(run.places):
        if index + 1 == len(run.events) or (said := run.events[index + 1]).role != "user":
            continue
        text = (said.content or "")[:_WINDOW].replace("’", "'")
        if found := _OBJECTION.search(_ONLY_ASKING.sub(lambda asking: " " * len(asking[0]), text)):
            start = max(text.rfind(stop, 0, found.start()) for stop in ".!?。！？\n") + 1
            yield Flag("objection", decision, f"The user objected: {quoted(text[start:])}")
