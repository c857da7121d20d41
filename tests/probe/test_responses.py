"""What providers do on their own side: stored prompts, background responses, their own tools, and caches."""

import uuid
from contextlib import nullcontext

import anthropic
import httpx2
import openai
import pytest
from fixtures.model_server import ACTIONS, MODEL, REQUEST
from probe_agents import actions, calls, results

import agent_reach as reach

SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It is sunny."}]}


def answering(client, *bodies):
    """The real client, with a transport that gives these bodies in turn."""
    left = iter(bodies)
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=next(left)))
    return client(api_key="k", base_url="http://127.0.0.1/v1", http_client=httpx2.Client(transport=transport))


def story(run):
    return [(event.role, event.content) for event in run.events]


@pytest.mark.parametrize("in_run", [True, False])
def test_calls_with_a_stored_prompt_are_recorded(model_server, recorded, in_run):
    reach.patch_openai()
    client = openai.OpenAI(base_url=f"{model_server.url}/v1", api_key="k")
    prompt = {"id": "pmpt_1", "variables": {"question": REQUEST}}
    with reach.run() if in_run else nullcontext():
        response = client.responses.create(prompt=prompt)
        while asked := [item for item in response.output if item.type == "function_call"]:
            given = [
                {"type": "function_call_output", "call_id": each.call_id, "output": "ok"} for each in asked
            ]
            response = client.responses.create(prompt=prompt, input=given, previous_response_id=response.id)
    [run] = recorded()
    assert (actions(run), run.model, len(run.events)) == (ACTIONS, MODEL, 8)
    assert "pmpt_1" in run.events[0].content and REQUEST in run.events[1].content


@pytest.mark.parametrize("in_run", [True, False])
@pytest.mark.parametrize("patch", [reach.patch_openai, reach.patch_httpx])
def test_a_background_response_is_one_decision_however_often_it_is_fetched(recorded, patch, in_run):
    patch()
    base = {"id": f"resp_{uuid.uuid4().hex}", "model": MODEL, "background": True, "output": []}
    done = base | {"status": "completed", "output": [SAID], "usage": {"input_tokens": 5, "output_tokens": 2}}
    client = answering(
        openai.OpenAI, base | {"status": "queued"}, base | {"status": "in_progress"}, done, done
    )
    with reach.run() if in_run else nullcontext():
        response = client.responses.create(model=MODEL, input="Weather?", background=True)
        for _ in range(3):
            client.responses.retrieve(response.id)
    [run] = recorded()
    assert story(run) == [("user", "Weather?"), ("assistant", "It is sunny.")]
    assert run.events[-1].input_tokens == 5


def test_a_background_response_from_elsewhere_is_recorded_and_an_ordinary_one_is_not_again(recorded):
    reach.patch_openai()
    done = {"id": f"resp_{uuid.uuid4().hex}", "status": "completed", "output": [SAID]}
    client = answering(openai.OpenAI, done | {"background": True}, done | {"id": "resp_old"})
    with reach.run():
        client.responses.retrieve(done["id"])
        client.responses.retrieve("resp_old")
    assert story(*recorded()) == [("assistant", "It is sunny.")]


def test_built_in_tools_are_calls_and_are_not_doubled_when_sent_back(recorded):
    reach.patch_openai()
    search = {
        "type": "web_search_call",
        "id": "ws_1",
        "status": "failed",
        "action": {"type": "search", "query": "sun"},
    }
    shell = {
        "type": "shell_call",
        "id": "sh_1",
        "call_id": "c1",
        "action": {"commands": ["ls"]},
        "status": "completed",
    }
    outcome = {"stdout": "", "stderr": "denied", "outcome": {"type": "exit", "exit_code": 1}}
    client = answering(
        openai.OpenAI, {"id": "resp_a", "output": [search, shell]}, {"id": "resp_b", "output": [SAID]}
    )
    asked = [{"role": "user", "content": "Weather?"}]
    with reach.run():
        client.responses.create(model=MODEL, input=asked)
        answer = {"type": "shell_call_output", "call_id": "c1", "output": [outcome]}
        client.responses.create(model=MODEL, input=[*asked, search, shell, answer])
    [run] = recorded()
    assert [name for name, _ in calls(run)] == ["web_search", "shell"]
    assert [each.status for each in results(run)] == ["error", "error"]
    assert story(run)[-1] == ("assistant", "It is sunny.")


def test_server_tools_are_calls_and_cached_tokens_are_input(recorded):
    reach.patch_anthropic()
    error = {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"}
    content = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "sun"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": error},
        {"type": "text", "text": "I could not look."},
    ]
    usage = {
        "input_tokens": 0,
        "cache_read_input_tokens": 900,
        "cache_creation_input_tokens": 50,
        "output_tokens": 7,
    }
    last = {"content": [{"type": "text", "text": "Bye."}]}
    client = answering(anthropic.Anthropic, {"content": content, "usage": usage}, last)
    asked = [{"role": "user", "content": "Weather?"}]
    with reach.run():
        client.messages.create(model=MODEL, max_tokens=9, messages=asked)
        asked += [{"role": "assistant", "content": content}, {"role": "user", "content": "Thanks"}]
        client.messages.create(model=MODEL, max_tokens=9, messages=asked)
    [run] = recorded()
    assert calls(run) == [("web_search", {"query": "sun"})]
    assert [event.role for event in run.events] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
        "assistant",
    ]
    assert results(run)[0].status == "error"
    assert sum(event.input_tokens or 0 for event in run.events) == 950


def test_what_is_not_understood_is_named_once_and_the_rest_is_recorded(recorded, caplog):
    reach.patch_openai()
    asked = [
        {"role": "critic", "content": "Be brief."},
        {"role": "assistant", "tool_calls": "none"},
        {"role": "user", "content": "Weather?", "mood": "calm"},
    ]
    answer = {"choices": [{"message": {"role": "assistant", "content": "It is sunny."}}]}
    for _ in range(2):
        with reach.run():
            answering(openai.OpenAI, answer).chat.completions.create(model=MODEL, messages=asked)
    assert story(recorded()[0]) == [
        ("system", "Be brief."),
        ("user", "Weather?"),
        ("assistant", "It is sunny."),
    ]
    for named in (
        "the role 'critic' is not",
        "the key 'mood' is not",
        "left out: `tool_calls` must be a list",
    ):
        assert caplog.text.count(named) == 1
