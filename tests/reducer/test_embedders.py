import gc
import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from chats import chat, reply, user, write_runs

from agent_reach.errors import EmbedderError
from agent_reach.reducer.embedders import MULTILINGUAL_MODEL, Embedder
from agent_reach.reducer.lexical import embed_lexical

CHINESE = [
    ["我想申请退款，订单号是A1001", "我要申请退款，订单号是B2002"],
    ["请问快递什么时候能送到？", "请问我的快递什么时候送到"],
]
ENGLISH = [
    ["I want a refund for order A1001", "I would like a refund for order B2"],
    ["When will my parcel arrive?", "When does my parcel arrive"],
]


@pytest.fixture
def endpoint(monkeypatch):
    """An OpenAI-compatible server on loopback. Set `answer` to make it misbehave."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.seen.append((self.path, self.headers["Authorization"], body))
            status, vectors = server.answer(body["input"])
            rows = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
            self.send_response(status)
            self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            self.wfile.write(json.dumps({"data": rows[::-1]}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        # The shared offset puts unrelated texts close together, as real models do.
        server.seen, server.answer = [], lambda texts: (200, (embed_lexical(texts) + 0.1).tolist())
        server.retry_after = ""
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "loopback")
        monkeypatch.setenv("AGENT_REACH_CACHE", "cache")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def write(topics):
    return write_runs(
        Path("runs.jsonl"), [chat(user(text), reply("OK")) for topic in topics for text in topic]
    )


def assert_groups_by_topic(cli, topics, model):
    warnings = cli("ingest", write(topics), "--embed-model", model).stderr
    a, b, c, d = (json.loads(line)["states"][0] for line in cli("locate", "runs.jsonl").stdout.splitlines())
    assert a == b != c == d
    assert "English model" not in warnings


@pytest.mark.parametrize(
    ("model", "topics"),
    [
        ("all-MiniLM-L6-v2", ENGLISH),
        ("lexical", ENGLISH),
        ("lexical", CHINESE),
        ("text-embedding-3-small", ENGLISH),
        ("openai:own-model", CHINESE),
        pytest.param(MULTILINGUAL_MODEL, CHINESE, marks=pytest.mark.slow),
    ],
)
def test_each_embedder_groups_runs_by_topic(cli, endpoint, model, topics):
    assert_groups_by_topic(cli, topics, model)


@pytest.mark.slow
def test_a_model_in_a_folder_works(cli, tmp_path):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save(str(tmp_path / "model"))
    assert_groups_by_topic(cli, ENGLISH, "model")


def test_analyze_leaves_the_garbage_collector_as_it_found_it(cli):
    cli("analyze", write(ENGLISH), "--embed-model", "lexical")
    assert gc.isenabled() and not gc.get_freeze_count()


def test_an_english_model_warns_of_chinese_text(cli):
    assert "English model" in cli("ingest", write(CHINESE), "--embed-model", "all-MiniLM-L6-v2").stderr
    # Whoever reads a worker's project never sees the worker's log.
    assert "English model" in cli("analyze", "--db", "agent-reach.db").stdout
    cli("rebuild", "--embed-model", "lexical")
    assert "English model" not in cli("analyze", "--db", "agent-reach.db").stdout


def test_a_vector_does_not_depend_on_its_batch(monkeypatch):
    texts = [text for topic in ENGLISH for text in topic]
    monkeypatch.setenv("AGENT_REACH_CACHE", "one")
    together = Embedder().embed(texts)
    monkeypatch.setenv("AGENT_REACH_CACHE", "other")
    assert np.array_equal(Embedder().embed(texts[:1])[0], together[0])


def test_an_endpoint_gets_each_text_once_and_only_redacted(cli, endpoint):
    runs = write([["Write to ada@example.com"]])
    cli("analyze", runs, "--embed-model", "text-embedding-3-small")
    asked = list(endpoint.seen)
    cli("analyze", runs, "--embed-model", "text-embedding-3-small")
    assert endpoint.seen == asked
    assert {(path, key, body["model"]) for path, key, body in asked} == {
        ("/v1/embeddings", "Bearer loopback", "text-embedding-3-small")
    }
    assert "example" not in json.dumps(asked)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda texts: (401, []), "HTTP 401"),
        (lambda texts: (200, [[1, 2]]), "wrong number"),
        (lambda texts: (200, [[0, 0]] * len(texts)), "empty"),
        (lambda texts: (200, [[1, 2]] * len(texts)), "same vector"),
    ],
)
def test_a_failed_embedder_is_an_error_that_names_the_remedy(cli, endpoint, answer, cause):
    endpoint.answer = answer
    message = cli("analyze", write(ENGLISH), "--embed-model", "openai:m", status=2).stderr
    assert cause in message and "--embed-model" in message
    assert not Path("report.html").exists()


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=asked.append))
    return asked


@pytest.mark.parametrize("as_date", [False, True])
def test_a_busy_endpoint_is_left_alone_for_as_long_as_it_asks(endpoint, waits, as_date):
    answer = endpoint.answer
    endpoint.retry_after = formatdate(time.time() + 100, usegmt=True) if as_date else "100"
    endpoint.answer = lambda texts: answer(texts) if waits else (429, [])
    assert len(Embedder("openai:m").embed(["a", "b"])) == 2
    assert waits == [pytest.approx(100, abs=30 * as_date)]


@pytest.mark.parametrize(("retry_after", "waited"), [("", 61.5), ("-5", 61.5), ("3600", 0)])
def test_waiting_for_an_endpoint_has_an_end(endpoint, waits, retry_after, waited):
    endpoint.retry_after, endpoint.answer = retry_after, lambda texts: (503, [])
    with pytest.raises(EmbedderError, match="HTTP 503"):
        Embedder("openai:m").embed(["a"])
    assert sum(waits) == waited


def test_an_endpoint_with_a_small_cap_works_once_the_batch_is_set(endpoint, monkeypatch):
    texts, answer = [f"order {letter * 4}" for letter in "abcdefghijklmnop"], endpoint.answer
    whole = Embedder("openai:whole").embed(texts)
    endpoint.answer = lambda texts: answer(texts) if len(texts) <= 10 else (400, [])
    with pytest.raises(EmbedderError, match="set AGENT_REACH_EMBED_BATCH"):
        Embedder("openai:m").embed(texts)
    monkeypatch.setenv("AGENT_REACH_EMBED_BATCH", "10")
    assert np.allclose(Embedder("openai:m").embed(texts), whole, atol=1e-6)
    monkeypatch.setenv("AGENT_REACH_EMBED_BATCH", "0")
    with pytest.raises(EmbedderError, match="above 0"):
        Embedder("openai:other").embed(texts)


def test_a_broken_cache_costs_only_a_warning(cli, monkeypatch):
    Path("cache").mkdir()
    Path("cache/embeddings.sqlite").write_text("not a database" * 100)
    monkeypatch.setenv("AGENT_REACH_CACHE", "cache")
    assert "Not using the embedding cache" in cli("ingest", write(ENGLISH)).stderr
