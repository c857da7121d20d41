"""Hypothesis strategies for traced conversations, and ways to send their spans."""

import json
import math
from typing import NamedTuple

from chats import call, reply, user
from hypothesis import strategies as st
from spans import as_otlp, genai, openinference, openllmetry, span, traced

from agent_reach.errors import InputError
from agent_reach.ingest.formats.otlp import decode_request

WORDS = st.sampled_from(["yes", "no", "Error: gone", "订单", "mail bob@example.com"])
TURNS = st.one_of(
    st.builds(call, st.sampled_from(["find", "pay"]), WORDS, st.sampled_from("abc"), n=st.integers(0, 1)),
    st.builds(lambda said, heard: [reply(said), user(heard)], WORDS, WORDS),
)
TALKS = st.lists(TURNS, max_size=5).map(lambda turns: [user("Hi"), *sum(turns, []), reply("Bye")])  # noqa: RUF017
CONVENTIONS = st.sampled_from([genai, openinference, openllmetry])


@st.composite
def traces(draw, rootless=False):
    """With `rootless`, there may also be conversations in which each model call is a trace of its own."""
    spans = []
    for trace in range(1, draw(st.integers(1, 3)) + 1):
        talk, start = draw(TALKS), 20 * trace
        session = draw(st.sampled_from([{}, {"session.id": "s1"}, {"gen_ai.conversation.id": "s2"}]))
        root = span(start, start + 19, session, trace=trace, parent_span_id=None)
        spans.append(root)
        for convention in draw(st.lists(CONVENTIONS, min_size=1, max_size=2, unique=True)):
            spans += traced(
                talk, convention, tools=draw(st.booleans()), start=start, trace=trace, parent=root
            )
    for start in range(100, 100 + 20 * draw(st.integers(0, 2 * rootless)), 20):
        calls = traced(draw(TALKS), draw(CONVENTIONS), start=start, parent_span_id=None)
        spans += [each | {"trace_id": f"{trace:032x}"} for trace, each in enumerate(calls, start)]
    return spans


def scattered(spans, chance, most=1_000):
    """Up to `most` requests that hold the spans in any order, some of them twice."""
    pile = spans + chance.sample(spans, chance.randint(0, len(spans)))
    chance.shuffle(pile)
    size = chance.randint(math.ceil(len(pile) / most), len(pile))
    return [as_otlp(pile[start : start + size]) for start in range(0, len(pile), size)]


def decoded(request):
    return decoded_body(json.dumps(request).encode(), protobuf=False)


def decoded_body(body, *, protobuf):
    items = list(decode_request(body, protobuf=protobuf))
    causes = [str(item) for item in items if isinstance(item, InputError)]
    return Decoded([item for item in items if not isinstance(item, InputError)], causes)


class Decoded(NamedTuple):
    spans: list
    causes: list

    @property
    def rejected(self):
        return len(self.causes)
