import signal

import pytest
from browsing import lines, page, part, post, summary, text
from projects import eventually, shop_runs

from agent_reach.workers.dead_letters import DeadLetter, DeadLetters

pytestmark = pytest.mark.slow


def test_posted_runs_go_through_the_queue_and_the_overview_shows_its_health(
    web_client, redis, queue, start_worker, tmp_path
):
    db = str(tmp_path / "graph.db")
    web_client(db).post("/api/runs", data=lines(shop_runs(1)))
    client = web_client(db, broker=redis.address)
    assert post(client, shop_runs(6))["queued"]
    post(client, [{"run_id": "r5", "success": True}], route="verdicts")
    DeadLetters(queue).add(DeadLetter("one", "it was no run", None, ["x"]))
    health = text(part(page(client, "/"), "health"))
    assert "depth2 messages" in health and "Workers⚠ None" in health and "Dead letters⚠ 1" in health
    start_worker(db)
    eventually(lambda: summary(client)["verdicts"] == {"success": 4, "failure": 2, "unknown": 0})


def test_with_redis_down_pages_say_so_and_ingest_answers_503_until_it_is_back(web_client, redis):
    post(web_client("graph.db"), shop_runs(6))
    client = web_client("graph.db", broker=redis.address)
    post(client, shop_runs(7))
    redis.kill()
    answer = client.post("/api/runs", data=lines(shop_runs(1)))
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
    assert client.get("/healthz").json == {
        "status": "down",
        "database": "ok",
        "queue": "down",
        "workers": None,
    }
    for url in ("/", "/graph"):
        assert "Redis does not answer" in page(client, url)
        assert redis.site.secrets["redis"] not in page(client, url)
    redis.start()
    assert post(client, shop_runs(1))["queued"] and "Redis" not in page(client, "/")


def test_with_neo4j_down_pages_say_so_and_ingest_answers_503_until_it_is_back(
    web_client, neo4j, redis, project
):
    client = web_client(neo4j.address, project=project)
    post(client, shop_runs(6), project)
    neo4j.kill()
    started_meanwhile = web_client(neo4j.address, broker=redis.address, project=project)
    for each in (client, started_meanwhile):
        assert "Neo4j does not answer" in page(each, "/", 503)
        assert each.post("/api/runs", data=lines(shop_runs(7))).status_code == 503
        assert each.get("/healthz").status_code == 503
    neo4j.start()
    assert post(client, shop_runs(7), project)["added"] == 1
    assert "7 runs" in text(page(started_meanwhile, "/runs"))


@pytest.mark.timeout(60, func_only=True)  # The driver alone would wait for two minutes.
def test_a_frozen_neo4j_is_an_outage_too(web_client, neo4j, project):
    client = web_client(neo4j.address, project=project)
    post(client, shop_runs(6), project)
    pid = neo4j.process.pid()
    neo4j.process.kill(pid, signal.SIGSTOP)
    try:
        assert "Neo4j does not answer" in page(client, "/runs", 503)
    finally:
        neo4j.process.kill(pid, signal.SIGCONT)
    assert post(client, shop_runs(7), project)["added"] == 1
