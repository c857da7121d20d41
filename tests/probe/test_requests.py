"""`patch_requests` gives what `patch_httpx` gives."""

import json
import pickle
import socket

import httpx
import pytest
import requests
from fixtures.model_server import MODEL, REQUEST
from probe_agents import calls, results

import agent_reach as reach


def test_a_request_is_the_same_tool_call_as_with_httpx(model_server, recorded):
    reach.patch_httpx()
    reach.patch_requests()
    reach.patch_requests()
    url = model_server.url.replace("//", "//me:hunter2@")
    for library in (httpx, requests):
        with reach.run():
            assert library.get(f"{url}/orders/A1", params={"q": "é f", "key": "hunter2"}).json() == {
                "order_id": "A1"
            }
            library.get(f"{url}/orders/none")
            library.post(f"{url}/notes", json={"text": "你好"})
    first, second = recorded()
    assert calls(first) == calls(second)
    assert [name for name, _ in calls(second)][::2] == ["GET 127.0.0.1/orders/{id}", "POST 127.0.0.1/notes"]
    assert [(each.status, each.content) for each in results(second)[:2]] == [
        (None, '{"order_id": "A1"}'),
        ("error", 'HTTP 404: {"detail": "no order"}'),
    ]
    assert "hunter2" not in repr(second)
    assert "traceparent" in model_server.requests[-1][1]


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_call_is_a_decision(model_server, recorded, stream):
    reach.patch_requests()
    asked = {"model": MODEL, "stream": stream, "messages": [{"role": "user", "content": REQUEST}]}
    with reach.run():
        response = requests.post(
            f"{model_server.url}/v1/chat/completions", data=json.dumps(asked), stream=stream
        )
        assert b"find_order" in b"".join(response.iter_lines())
    [run] = recorded()
    assert calls(run) == [("find_order", {"order_id": "A1234"})]


def test_a_redirect_is_one_call_and_a_stream_left_unread_is_still_answered(model_server, recorded):
    class Moved(requests.adapters.HTTPAdapter):
        def send(self, request, **options):
            response = super().send(request, **options)
            response.status_code, response.headers["Location"] = 302, "/orders/A2"
            return response

    reach.patch_requests()
    with reach.run(), requests.Session() as session:
        session.mount(f"{model_server.url}/old", Moved())
        assert pickle.loads(pickle.dumps(session.get(f"{model_server.url}/old"))).json() == {"order_id": "A2"}
        with session.get(f"{model_server.url}/orders/A3", stream=True):
            pass
    [run] = recorded()
    assert [each.content or "" for each in results(run)] == ['{"order_id": "A2"}', ""]


def test_a_failure_is_raised_as_ever_and_a_traced_tool_is_not_doubled(model_server, recorded):
    reach.patch_requests()
    find = reach.trace_action("find")(lambda: requests.get(f"{model_server.url}/orders/A1").text)
    with reach.run(), socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(requests.ConnectionError):
            requests.get(f"http://127.0.0.1:{closed.getsockname()[1]}/orders")
        find()
        reach.unpatch("requests")
        requests.get(f"{model_server.url}/orders/A1")
    [run] = recorded()
    assert [(each.tool, each.status) for each in results(run)] == [
        ("GET 127.0.0.1/orders", "error"),
        ("find", None),
    ]
