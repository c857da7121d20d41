"""Each real library, against the loopback model server, gives the same run."""

from contextlib import nullcontext

import pytest
from fixtures.model_server import (
    ACTIONS,
    INPUT_TOKENS,
    MODEL,
    OUTPUT_TOKENS,
    REPLY,
    REQUEST,
    SYSTEM,
    TOOL_NAMES,
)
from probe_agents import CONVERSATIONS, PLAIN_TOOLS, actions, calls, results

import agent_reach as reach
from agent_reach.model import pair_results, tool_name

PATCHES = sorted({patch for patch, _ in CONVERSATIONS.values()})
CALLS = [
    ("find_order", {"order_id": "A1234"}),
    ("track_parcel", {"order_id": "A1234"}),
    ("get_weather", {"city": "Leeds"}),
]


@pytest.mark.parametrize("in_run", [True, False], ids=["in a run", "outside"])
@pytest.mark.parametrize("layers", ["own patch", "every layer"])
@pytest.mark.parametrize("name", CONVERSATIONS)
def test_the_scripted_conversation_gives_the_same_run(name, layers, in_run, model_server, recorded):
    patch, converse = CONVERSATIONS[name]
    tools = PLAIN_TOOLS
    if layers == "every layer":
        tools = {name: reach.trace_action(tool) for name, tool in tools.items()}
    for each in [patch, patch] if layers == "own patch" else PATCHES:
        getattr(reach, f"patch_{each}")()

    with reach.run() if in_run else nullcontext():
        assert converse(model_server.url, tools) == REPLY

    [run] = recorded()
    assert actions(run) == ACTIONS
    assert calls(run) == CALLS
    assert [(event.role, event.content) for event in run.events[:2]] == [
        ("system", SYSTEM),
        ("user", REQUEST),
    ]
    assert len(run.events) == 8 and len(pair_results(run.events)) == 3
    assert {each.tool: each.content for each in results(run)} == {
        name: PLAIN_TOOLS[name](**arguments) for name, arguments in CALLS
    }
    assert {each.status for each in results(run)} == {None}
    assert (run.events[-1].content, run.model, run.ending) == (REPLY, MODEL, None)
    assert sorted(map(tool_name, run.tools)) == TOOL_NAMES
    for decision in (event for event in run.events if event.role == "assistant"):
        assert (decision.input_tokens, decision.output_tokens) == (INPUT_TOKENS, OUTPUT_TOKENS)
        assert decision.time and decision.duration > 0


@pytest.mark.parametrize("patch", PATCHES)
def test_a_patch_can_be_undone_and_applied_again(patch, model_server, recorded):
    converse = next(converse for name, converse in CONVERSATIONS.values() if name == patch)
    getattr(reach, f"patch_{patch}")()
    reach.unpatch(patch)
    assert converse(model_server.url, PLAIN_TOOLS) == REPLY
    assert recorded() == []

    getattr(reach, f"patch_{patch}")()
    converse(model_server.url, PLAIN_TOOLS)
    assert list(map(actions, recorded())) == [ACTIONS]
