import agent_reach as reach
from agent_reach.runtime import ChatModel


def test_the_runtimes_questions_to_a_model_are_not_the_agents_decisions(model_server, recorded):
    reach.patch_httpx()
    model_server.script = lambda *_: ("The first.", [])
    with reach.run():
        model = ChatModel("small", base_url=f"{model_server.url}/v1", api_key="key")
        assert model([{"role": "user", "content": "Which plan?"}]) == "The first."
        reach.trace_action("find")(lambda: "found")()
    [run] = recorded()
    assert [event.role for event in run.events] == ["assistant", "tool"]
