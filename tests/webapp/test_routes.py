import gzip
import io
import json
import zipfile
from urllib.parse import quote

import pytest
from browsing import lines, page, post, summary, text
from chats import write_runs
from hypothesis import given
from hypothesis import strategies as st
from projects import shop_runs

from agent_reach.webapp import request


@pytest.fixture
def client(web_client):
    return web_client("graph.db")


def test_posted_runs_are_stored_and_sending_them_again_changes_nothing(web_client, db, project):
    client = web_client(db)
    first, again = post(client, shop_runs(12), project), post(client, shop_runs(12), project)
    assert (first["added"], first["queued"], again["added"], again["unchanged"]) == (12, False, 0, 12)
    assert summary(client, project)["verdicts"] == {"success": 6, "failure": 4, "unknown": 2}


def test_the_json_routes_give_what_the_commands_write(client, cli, tmp_path):
    post(client, shop_runs(36))
    filters = ["--version", "v1", "--meta", "env=prod", "--since", "2023-11-15"]
    cli("analyze", "--db", "graph.db", "--json", "summary.json", *filters)
    cli("export", "--db", "graph.db", "--output", "graph.json")
    served = summary(client, query="?version=v1&meta=env%3Dprod&since=2023-11-15")
    assert 0 < served["runs"] < 18
    assert served == json.loads((tmp_path / "summary.json").read_text())
    for url in ("/api/projects/default/graph.json", "/graph.json"):
        assert client.get(url).json == json.loads((tmp_path / "graph.json").read_text())


def test_a_bad_line_is_reported_and_the_others_are_kept(client):
    answer = client.post("/api/runs", data=lines(shop_runs(2)) + b'{"messages": oops}\n{"other": 1}\n').json
    assert (answer["accepted"], [each["line"] for each in answer["rejections"]]) == (2, [3, 4])


def test_the_answer_names_what_was_not_understood(client):
    talk = [
        {"role": "critic", "content": "Be brief."},
        {"role": "assistant", "content": "Hi", "mood": "calm"},
    ]
    [warning] = post(client, [{"run_id": "r", "messages": talk}])["warnings"]
    assert "the key 'mood' (1), the role 'critic' (1)" in warning
    assert "warnings" not in post(client, shop_runs(2))


def test_posted_runs_are_redacted(client):
    secret = "sk-" + "a1B2c3D4" * 6
    post(client, [{"run_id": "r", "messages": [{"role": "user", "content": f"my key is {secret}"}]}])
    key = client.backend.store.keys("default")[0]
    assert "my key is" in page(client, f"/runs/{key}")
    assert secret not in page(client, f"/runs/{key}") + page(client, "/graph.json")


def test_verdicts_may_come_before_or_after_their_runs(client):
    post(client, [{"run_id": "r5", "success": True}], route="verdicts")
    post(client, shop_runs(12))
    post(client, [{"run_id": "r11", "success": False, "source": "thumbs"}], route="verdicts")
    assert summary(client)["verdicts"] == {"success": 7, "failure": 5, "unknown": 0}


@pytest.mark.parametrize(
    ("change", "headers"),
    [
        (gzip.compress, {"Content-Encoding": "gzip"}),
        (gzip.compress, {}),
        (lambda body: b"\xef\xbb\xbf" + body.replace(b"\n", b"\r\n"), {}),
        (lambda body: body.decode().encode("utf-16"), {}),
        (bytes, {"Content-Type": "application/x-www-form-urlencoded"}),
    ],
)
def test_a_body_as_people_really_send_it_gives_the_same_runs(client, change, headers):
    post(client, shop_runs(6))
    assert client.post("/api/runs", data=change(lines(shop_runs(6))), headers=headers).json["unchanged"] == 6


@pytest.mark.parametrize(
    ("url", "body", "headers", "status", "cause"),
    [
        ("/api/runs", b"", {}, 400, "No runs could be read"),
        ("/api/runs", b"hello, this is no JSON\n", {}, 400, "not valid JSON"),
        ("/api/runs", b'{"a":' * 100_000, {}, 400, "nested"),
        ("/api/runs", b"plain", {"Content-Encoding": "gzip"}, 400, "gzip"),
        ("/api/runs", b"{}", {"Content-Encoding": "br"}, 415, "gzip"),
        ("/api/runs?project=%0A", b"{}", {}, 400, "project's name"),
        ("/api/verdicts", b'{"run_id": "r", "success": "perhaps"}', {}, 400, "true or false"),
        ("/api/projects", b"", {}, 405, "not allowed"),
        ("/api/nothing", b"", {}, 404, "not found"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_is_refused_with_its_cause(client, url, body, headers, status, cause):
    answer = client.post(url, data=body, headers=headers)
    assert (answer.status_code, cause in answer.json["error"]) == (status, True)
    assert client.get("/api/projects").json == {"projects": []}


def test_an_oversized_body_is_refused_zipped_or_not(web_client, monkeypatch):
    monkeypatch.setattr(request, "MAX_BODY_BYTES", 1000)
    client = web_client("graph.db")
    client.application.config["MAX_CONTENT_LENGTH"] = 1000
    for body in (b" " * 1001, gzip.compress(b" " * 1001)):
        answer = client.post("/api/runs", data=body)
        assert (answer.status_code, "limit" in answer.json["error"]) == (413, True)


@given(body=st.binary(max_size=60) | st.text('{}[]":, \nmessagruid0', max_size=60).map(str.encode))
def test_no_body_is_a_server_error(client, body):
    for route in ("runs", "verdicts"):
        assert client.post(f"/api/{route}", data=body).status_code in (200, 400)


@pytest.mark.parametrize("name", ["team/shop", "/客服//退款/", "a b?c#d%20&e", "x/graph.json"])
def test_a_project_may_have_any_name(client, name):
    post(client, shop_runs(6), name)
    assert summary(client, quote(name, safe=""))["project"] == name
    assert client.get("/api/projects").json == {"projects": [{"name": name, "runs": 6}]}


def test_an_unknown_project_and_a_bad_filter_are_told_apart(client):
    post(client, shop_runs(6))
    assert client.get("/api/projects/other/graph.json").status_code == 404
    assert "must be one of" in summary(client, query="?verdict=maybe")["error"]
    assert summary(client, query="?version=v9")["runs"] == 0
    assert client.get("/graph.json?version=v9").json["nodes"] == []


def test_uploaded_files_are_ingested_with_their_labels(client, tmp_path):
    runs = write_runs(tmp_path / "runs.jsonl", shop_runs(6)).read_bytes() + b"{broken\n"
    form = {
        "project": "商店",
        "version": "v7",
        "runs": (io.BytesIO(gzip.compress(runs)), "../../运行.jsonl.gz"),
        "labels": (io.BytesIO(b"run_id,success\nr5,yes\n"), "labels.csv"),
    }
    answer = text(client.post("/add", data=form).text)
    assert "商店: 6 added" in answer and "运行.jsonl.gz:7" in answer
    assert summary(client, "商店", "?version=v7")["verdicts"] == {"success": 4, "failure": 2, "unknown": 0}


def test_an_upload_without_runs_says_what_was_tried(client):
    answer = client.post("/add", data={"runs": (io.BytesIO(b"dear diary"), "notes.txt")})
    assert (answer.status_code, "No runs could be read. Tried" in answer.text) == (400, True)
    assert client.post("/add").status_code == 400


def test_an_upload_may_be_an_archive_and_shows_what_was_not_understood_or_matched(client):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(
            "logs/a.jsonl", '{"messages": [{"role": "assistant", "<mood>": 1}]}\n{"messages": 7}'
        )
    labels = io.BytesIO(b"run_id,success\nnobody,yes\n")
    form = {"runs": (io.BytesIO(packed.getvalue()), "logs.zip"), "labels": (labels, "labels.csv")}
    page = client.post("/add", data=form).text
    assert "1 added" in page and "<code>logs.zip/logs/a.jsonl:2</code>" in page
    assert "&lt;mood&gt;" in page and "match no run, such as &#39;nobody&#39; (labels.csv:2)" in page


def test_an_upload_names_each_bad_file_keeps_the_good_one_and_makes_no_twin_project(client):
    good = lines(shop_runs(3))
    files = [
        (io.BytesIO(data), name)
        for data, name in ((good, "good.jsonl"), (gzip.compress(good)[:12], "cut.gz"))
    ]
    answer = client.post("/add", data={"project": "shop ", "version": "v7", "runs": files})
    assert "Project shop: 3 added" in text(answer.text) and "cut.gz" in text(answer.text)
    assert 'name="version" value="v7"' in answer.text
    assert 'name="project" value=""' in client.get("/add?new=1").text
