"""Spans from the real OpenTelemetry SDK, the OpenInference instrumentor and anthropic's own tracing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import shop_agent
import traced_shop
from span_strategies import decoded_body
from spans import story, story_of, tokens

from agent_reach.ingest.reading import start_reading

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    environment = os.environ | {"PYTHONPATH": str(Path(shop_agent.__file__).parent)}
    subprocess.run([sys.executable, traced_shop.__file__, folder], env=environment, check=True)
    return folder


def only_run(path):
    reading = start_reading()
    (run,) = reading.paths([path])
    assert reading.rejections == []
    return run


@pytest.mark.parametrize("file", ["sdk.json", "otlp.json", "otlp.pb", "."])
@pytest.mark.parametrize(
    "producer",
    "openai-chat openai-chat-without-root openai-responses "
    "anthropic anthropic-without-root anthropic-tool-runner".split(),
)
def test_a_conversation_comes_back_as_it_went(dumps, producer, file):
    run = only_run(dumps / producer / file)
    assert story(run) == story_of(shop_agent.converse(traced_shop.REQUEST))
    assert tokens(run) == 3 * 13


def test_calls_past_the_attribute_limit_lose_nothing(dumps):
    told = story(run := only_run(dumps / "openai-long-chat" / "otlp.pb"))
    assert tokens(run) == 13 * traced_shop.LONG_TURNS
    assert told[0::2] == [("user", "Hello?")] * traced_shop.LONG_TURNS
    assert told[1::2] == [
        ("assistant", f"Hello, for time number {n}.") for n in range(traced_shop.LONG_TURNS)
    ]


def test_without_content_the_actions_remain(dumps, caplog):
    run = only_run(dumps / "anthropic-without-content" / "otlp.pb")
    actions = [[call.name for call in event.calls] for event in run.events if event.role == "assistant"]
    assert actions == [["find_order"], ["create_refund"], []]
    assert "Content capture was off" in caplog.text


def test_without_content_or_tool_spans_a_call_is_still_told_from_a_reply(dumps):
    run = only_run(dumps / "anthropic-structure-only" / "otlp.pb")
    assert [len(event.calls) for event in run.events] == [1, 1, 0]


def test_both_encodings_of_a_request_give_the_same_spans(dumps):
    folder = dumps / "anthropic-tool-runner"
    binary = decoded_body((folder / "otlp.pb").read_bytes(), protobuf=True)
    assert binary.spans and binary == decoded_body((folder / "otlp.json").read_bytes(), protobuf=False)


def test_the_collectors_file_of_sized_messages_is_read(dumps, tmp_path):
    body = (dumps / "anthropic" / "otlp.pb").read_bytes()
    (tmp_path / "traces").write_bytes((len(body).to_bytes(4) + body) * 2)
    assert only_run(tmp_path / "traces") == only_run(dumps / "anthropic" / "otlp.pb")


def test_cut_off_protobuf_is_a_rejection(dumps, tmp_path):
    (tmp_path / "cut").write_bytes((dumps / "anthropic" / "otlp.pb").read_bytes()[:-50])
    reading = start_reading()
    assert list(reading.paths(["cut"])) == []
    assert "cut off" in reading.rejections[0].cause


def test_protobuf_without_the_extra_names_the_install_command(dumps, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.proto.trace.v1.trace_pb2", None)
    reading = start_reading()
    assert list(reading.paths([dumps / "anthropic" / "otlp.pb"])) == []
    assert "agent-reachability[platform]" in reading.rejections[0].cause
