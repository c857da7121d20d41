"""The platform says how it is, and a full queue turns every kind of sender away without losing a run."""

import json
import time
from contextlib import closing
from pathlib import Path

import pytest
from celery import Celery
from chats import write_runs
from projects import add, eventually, read, shop_runs
from prometheus_client.parser import text_string_to_metric_families

from agent_reach.ingest.settings import Choices
from agent_reach.probe.senders import Unavailable, sender_for
from agent_reach.webapp.app import create_app
from agent_reach.webapp.backend import Backend
from agent_reach.webapp.guard import Access

pytestmark = pytest.mark.slow
LOGIN = {"Authorization": "Bearer s3cret"}


@pytest.fixture
def db(tmp_path):
    return str(tmp_path / "graph.db")


@pytest.fixture
def web(db, redis, monkeypatch):
    monkeypatch.setenv("AGENT_REACH_QUEUE_LIMIT", "2")
    with closing(Backend(db, broker=redis.address, choices=Choices("lexical"))) as backend:
        yield create_app(backend, Access("s3cret")).test_client()


def post(web, runs):
    return web.post("/api/runs", data="\n".join(map(json.dumps, runs)), headers=LOGIN)


def metrics(web):
    families = text_string_to_metric_families(web.get("/metrics", headers=LOGIN).text)
    samples = (sample for family in families for sample in family.samples)
    return {
        each.labels.get("project", each.name.removeprefix("agent_reach_")): each.value for each in samples
    }


def test_waiting_runs_and_a_missing_worker_show_everywhere(cli, web, redis, queue, start_worker, db, store):
    def status(exit_status, *options):
        return cli("status", "--db", db, "--broker", redis.address, *options, status=exit_status).stdout

    add(store, 'a "b"\\', shop_runs(2))
    before = time.time()
    post(web, shop_runs(3))
    assert web.get("/healthz").json == {"status": "ok", "database": "ok", "queue": "ok", "workers": 0}
    assert "no worker is alive" in web.get("/", headers=LOGIN).text
    assert "1 message waiting" in status(1) and "FAILED  workers" in status(1)
    assert web.get("/metrics").status_code == 401
    seen = metrics(web)
    assert 0 < seen["oldest_message_age_seconds"] <= time.time() - before
    assert (seen["backlog_messages"], seen["workers"], seen['a "b"\\']) == (1, 0, 2)

    queue.send_task("agent_reach.unknown", [])
    start_worker(db)
    eventually(lambda: not queue.depth())
    seen = metrics(web)
    assert (seen["default"], seen["dead_letters"], seen["oldest_message_age_seconds"]) == (3, 1, 0)
    assert web.get("/healthz").json["workers"] == 1
    assert "no worker is alive" not in web.get("/", headers=LOGIN).text
    assert json.loads(status(0, "--json"))["runs"]["default"] == 3

    redis.kill()
    assert "FAILED  queue: Redis does not answer" in status(1)
    assert (metrics(web)["queue_up"], metrics(web)["database_up"]) == (0, 1)


def test_another_clients_message_ages_from_when_it_was_first_seen(web, redis):
    with Celery(broker=redis.address, set_as_current=False) as app:
        app.send_task("agent_reach.ingest", ["p", []], queue="agent-reach")
    metrics(web)
    time.sleep(0.1)
    assert metrics(web)["oldest_message_age_seconds"] >= 0.1


def test_a_full_queue_turns_senders_away_until_there_is_room(cli, web, redis, queue, start_worker, db, store):
    runs = shop_runs(8)
    queue.publish("default", read(runs[:2]), batch=1)
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "chat"}
    spans = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
    for refusal in (post(web, runs), web.post("/v1/traces", json=spans, headers=LOGIN)):
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "5")
    with pytest.raises(Unavailable, match="the queue is full") as caught:
        sender_for(redis.address, "default")([json.dumps(runs[2]).encode()], False)
    assert caught.value.wait == 5
    send = ("send", write_runs(Path("runs.jsonl"), runs), "--broker", redis.address, "--batch", 1)
    assert "full, and no worker is alive" in cli(*send, "--timeout", 0, status=2).stderr
    assert queue.depth() == 2

    start_worker(db)
    assert "6 added" in cli(*send, "--wait").stdout
    assert post(web, runs).status_code == 200
