import re

import pytest
from browsing import lines
from projects import shop_runs

from agent_reach.errors import InputError
from agent_reach.webapp.app import create_app
from agent_reach.webapp.server import access_for

TOKEN = "open-sesame"
RUNS = lines(shop_runs(1))


def test_with_a_token_every_route_but_healthz_needs_it(web_client):
    client = web_client("graph.db", token=TOKEN)
    rules = list(client.application.url_map.iter_rules())
    assert len(rules) > 20
    for rule in rules:
        url = re.sub("<.*?>", "x", rule.rule)
        for method in rule.methods:
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
                status = client.open(url, method=method, headers=headers).status_code
                assert status == (200 if url == "/healthz" else 401), (method, url)
    assert (
        client.post("/api/runs", data=RUNS, headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    )


def test_logging_in_leads_back_to_the_page_and_never_shows_the_token(web_client):
    client = web_client("graph.db", token=TOKEN)
    assert 'name="next" value="/runs?q=x"' in client.get("/runs?q=x").text
    assert client.post("/login", data={"token": "wrong"}).status_code == 401
    answer = client.post("/login", data={"token": TOKEN, "next": "/runs?q=x"})
    assert answer.location == "/runs?q=x"
    assert "HttpOnly" in answer.headers["Set-Cookie"] and TOKEN not in answer.headers["Set-Cookie"]
    assert "$AGENT_REACH_TOKEN" in client.get("/").text and TOKEN not in client.get("/").text


@pytest.mark.parametrize(
    "target", ["//other.invalid", "http://other.invalid", "/\\other.invalid", "/\t/x", ""]
)
def test_logging_in_never_leads_to_another_site(web_client, target):
    client = web_client("graph.db", token=TOKEN)
    assert client.post("/login", data={"token": TOKEN, "next": target}).location == "/"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://localhost"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_another_site_cannot_change_anything(web_client, headers, status):
    client = web_client("graph.db")
    assert client.post("/api/runs", data=RUNS, headers=headers).status_code == status
    assert client.backend.store.count("default") == (status == 200)


def test_the_cookie_alone_does_not_allow_a_change(web_client):
    client = web_client("graph.db", token=TOKEN)
    client.post("/login", data={"token": TOKEN})
    assert client.post("/api/runs", data=RUNS).status_code == 403
    assert client.post("/api/runs", data=RUNS, headers={"Origin": "http://localhost"}).status_code == 200


@pytest.mark.parametrize(
    ("bound", "host", "status"),
    [
        ("127.0.0.1", "127.0.0.1:9", 200),
        ("127.0.0.1", "[::1]:9", 200),
        ("127.0.0.1", "Reach.test:443", 200),
        ("127.0.0.1", "other.invalid", 400),
        ("127.0.0.1", "localhost.other.invalid", 400),
        ("127.0.0.1", "192.0.2.1", 400),
        ("0.0.0.0", "192.0.2.1", 200),
        ("0.0.0.0", "other.invalid", 400),
    ],
)
def test_only_the_servers_own_names_are_answered(make_backend, bound, host, status):
    client = create_app(make_backend("graph.db"), access_for(bound, TOKEN, ["reach.test"])).test_client()
    assert client.get("/", headers={"Host": host, "Authorization": f"Bearer {TOKEN}"}).status_code == status


@pytest.mark.parametrize(
    ("host", "allowed"), [("0.0.0.0", []), ("", []), ("::", []), ("localhost", ["reach.test"])]
)
def test_serving_beyond_loopback_needs_a_token(host, allowed):
    with pytest.raises(InputError, match="AGENT_REACH_TOKEN"):
        access_for(host, None, allowed)


@pytest.mark.parametrize("url", ["/", "/nothing", "/api/projects", "/static/app.js"])
def test_every_answer_allows_no_outside_host_and_no_inline_script(web_client, url):
    with web_client("graph.db").get(url) as answer:
        policy = dict(
            rule.split(maxsplit=1) for rule in answer.headers["Content-Security-Policy"].split("; ")
        )
    assert (policy["default-src"], policy["script-src"], policy["frame-ancestors"]) == (
        "'none'",
        "'self'",
        "'none'",
    )
    assert set(" ".join(policy.values()).split()) <= {"'none'", "'self'", "'unsafe-inline'", "data:"}
