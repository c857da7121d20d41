"""What each framework adds beyond the conversation: nodes, agents, hand-offs, failures and pauses."""

import asyncio
from typing import TypedDict

import pytest
from fixtures.model_server import ACTIONS, MODEL, REPLY, REQUEST
from probe_agents import CONVERSATIONS, KEY, PLAIN_TOOLS, actions, calls, results

import agent_reach as reach
from agent_reach.reducer.situations import walk


class Draft(TypedDict):
    text: str


def graph_of(nodes, edges, **options):
    from langgraph.graph import StateGraph

    graph = StateGraph(Draft)
    for name, node in nodes.items():
        graph.add_node(name, node)
    for source, target in edges:
        graph.add_edge(source, target)
    return graph.set_entry_point(next(iter(nodes))).compile(**options)


def test_a_node_that_bounces_is_a_stuck_loop(recorded):
    from langgraph.errors import GraphRecursionError

    reach.patch_langchain()
    nodes = {"write": lambda state: {"text": "draft"}, "review": lambda state: {"text": "rejected"}}
    with pytest.raises(GraphRecursionError):
        graph_of(nodes, [("write", "review"), ("review", "write")]).invoke(
            {"text": ""}, {"recursion_limit": 8}
        )
    [run] = recorded()
    assert (actions(run), run.ending) == (["write", "review"] * 4, "max_turns")
    # The second `write` has a new input, so it is a new effect, and the loop begins there.
    assert [call.repeat for step in walk(run).steps for call in step.calls] == [0, 0, 1, 1, 2, 2, 3, 3]


def test_an_interrupt_is_no_failure_and_its_thread_is_one_run(recorded):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    reach.patch_langchain()
    nodes = {
        "write": lambda state: {"text": "draft"},
        "approve": lambda state: {"text": interrupt("Send it?")},
    }
    graph = graph_of(nodes, [("write", "approve")], checkpointer=InMemorySaver())
    for given in ({"text": ""}, Command(resume="yes")):
        graph.invoke(given, {"configurable": {"thread_id": "t"}})
    [run] = recorded()
    assert actions(run) == ["write", "approve"]
    assert {each.status for each in results(run)} == {None} and run.ending == "replied"


@pytest.mark.parametrize("way", ["batch", "abatch"])
def test_each_invocation_in_a_batch_is_a_run_recorded_once(way, model_server, recorded):
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_openai import ChatOpenAI

    reach.patch_langchain()
    reach.patch_httpx()
    model_server.failures = [429]
    chain = ChatPromptTemplate([("user", "Where is {order}?")]) | ChatOpenAI(
        model=MODEL, base_url=f"{model_server.url}/v1", api_key=KEY
    )
    given = [{"order": f"A100{number}"} for number in range(4)]
    chain.batch(given) if way == "batch" else asyncio.run(chain.abatch(given))
    assert sorted([arguments["order_id"] for _, arguments in calls(run)] for run in recorded()) == [
        [each["order"]] for each in given
    ]


@pytest.mark.parametrize(
    ("name", "agent"),
    [("langchain-graph", "think"), ("llamaindex-stream", "Agent"), ("openai_agents-responses", "support")],
)
def test_decisions_name_their_agent_and_tools_are_timed(name, agent, model_server, recorded):
    patch, converse = CONVERSATIONS[name]
    getattr(reach, f"patch_{patch}")()
    converse(model_server.url, PLAIN_TOOLS)
    [run] = recorded()
    assert {event.agent for event in run.events if event.role == "assistant"} == {agent}
    assert all(each.duration is not None for each in results(run))


@pytest.mark.parametrize("name", ["llamaindex-whole", "openai_agents-chat"])
def test_a_tool_error_that_the_framework_swallows_is_still_an_error(name, model_server, recorded):
    def get_weather(city: str) -> str:
        """Give the weather."""
        raise ValueError("the sky fell")

    patch, converse = CONVERSATIONS[name]
    getattr(reach, f"patch_{patch}")()
    converse(model_server.url, PLAIN_TOOLS | {"get_weather": get_weather})
    [run] = recorded()
    assert actions(run) == ACTIONS
    assert [each.tool for each in results(run) if each.status == "error"] == ["get_weather"]


def test_a_hand_off_is_a_message_between_agents(model_server, recorded):
    import agents
    import openai

    reach.patch_openai_agents()
    agents.set_trace_processors([])
    model_server.script = lambda done, order: (
        (REPLY, []) if done else (None, [("c", "transfer_to_tracker", {})])
    )
    model = agents.OpenAIResponsesModel(
        MODEL, openai.AsyncOpenAI(base_url=f"{model_server.url}/v1", api_key=KEY)
    )
    triage = agents.Agent("triage", model=model, handoffs=[agents.Agent("tracker", model=model)])

    async def main():
        await agents.Runner.run(triage, REQUEST)
        with pytest.raises(agents.MaxTurnsExceeded):
            await agents.Runner.run(triage, "Hurry", max_turns=1)

    asyncio.run(main())
    run, hurried = recorded()
    assert [(step.agent, step.action, step.recipient) for step in walk(run).steps] == [
        ("triage", "transfer_to_tracker", "tracker"),
        ("tracker", "reply", None),
    ]
    assert hurried.ending == "max_turns"


@pytest.mark.parametrize("way", ["chat", "responses"])
def test_agents_model_calls_that_avoid_the_wire_are_read_from_spans(way, model_server, recorded):
    from agent_reach.probe.patching import undo

    reach.patch_openai_agents()
    undo("http")
    CONVERSATIONS[f"openai_agents-{way}"][1](model_server.url, PLAIN_TOOLS)
    [run] = recorded()
    assert (actions(run), len(results(run))) == (ACTIONS, 3)


def test_a_llamaindex_chat_built_on_a_completion_is_one_decision(recorded):
    from llama_index.core.llms import ChatMessage, MockLLM

    reach.patch_llamaindex()
    with reach.run():
        MockLLM(max_tokens=2).chat([ChatMessage(role="user", content="Hello")])
        list(MockLLM(max_tokens=2).stream_chat([ChatMessage(role="user", content="Again")]))
    assert [event.role for event in recorded()[0].events] == ["user", "assistant"] * 2
