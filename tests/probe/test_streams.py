"""A streamed response reads as the same decision as a whole one, and a stream cut anywhere still reads."""

import json

from fixtures.model_server import DIALECTS, as_events
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.probe.model_calls import read_exchange
from agent_reach.probe.streams import fold_stream

CALLS = st.lists(
    st.dictionaries(st.text(max_size=5), st.text(max_size=10), max_size=2), min_size=1, max_size=3
)
DECISIONS = st.tuples(st.text(min_size=1), st.just([])) | st.tuples(
    st.none(), CALLS.map(lambda given: [(f"c{at}", "tool", each) for at, each in enumerate(given)])
)


@given(st.sampled_from(DIALECTS), DECISIONS, st.sampled_from(["\n", "\r\n"]))
def test_a_stream_folds_into_the_whole_response(dialect, decision, line_end):
    whole, events = dialect(*decision, 1)
    assert read_exchange({}, fold_stream(as_events(events).replace("\n", line_end))) == read_exchange(
        {}, whole
    )


@given(st.sampled_from(DIALECTS), st.text(min_size=1), st.floats(0, 1))
def test_a_stream_that_is_cut_short_gives_a_beginning(dialect, reply, share):
    text = as_events(dialect(reply, [], 1)[1])
    outputs = read_exchange({}, fold_stream(text[: int(share * len(text))])).outputs
    assert reply.startswith("".join(event.content or "" for event in outputs))


def test_an_error_in_the_middle_of_a_stream_is_a_failure():
    error = json.dumps({"type": "error", "error": {"message": "Overloaded"}})
    for dialect in DIALECTS:
        text = as_events(dialect("Hello", [], 1)[1][:2]) + f"data: {error}\n\n"
        assert "Overloaded" in read_exchange({}, fold_stream(text)).failure.text
