import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from browsing import page, part, post, state_called, summary, text
from chats import call, chat, reply, user
from projects import LEXICAL, add, shop_runs
from shop_runs import shop_runs as scripted_runs

from agent_reach.ingest.rebuild import rebuild
from agent_reach.store.copying import copy_project
from agent_reach.store.deleting import delete_project
from agent_reach.store.marks import Mark
from agent_reach.store.opening import open_store
from agent_reach.store.sqlite import SqliteStore

RELEASED_GRAPH = Path(__file__).parents[1] / "migrations/released/0.1/graph.db.gz"


@pytest.fixture
def client(web_client, db, project):
    made = web_client(db, project=project)
    post(made, shop_runs(48), project)
    return made


@pytest.fixture
def loop(client, project):
    return next(each["id"] for each in summary(client, project)["findings"] if each["kind"] == "stuck_loop")


def mark(client, finding, status):
    return client.post(f"/findings/{finding}/mark", data={"status": status}, follow_redirects=True)


def open_findings(client):
    return part(page(client, "/"), "findings").partition('id="marked"')[0]


def test_a_rename_shows_everywhere_and_survives_ingest_and_a_restart(client, web_client, db, project):
    state = state_called(client, "refund failed", project)
    client.post(f"/states/{state}/name", data={"name": " 卡被拒 <b> "})
    post(client, shop_runs(60), project)
    client = web_client(db, project=project)
    assert state_called(client, "卡被拒 <b>", project) == state
    for url in (f"/states/{state}", f"/states/{state}?version=v1", "/matrix"):
        assert "卡被拒 &lt;b&gt;" in page(client, url)
    client.post(f"/states/{state}/name", data={"name": ""})
    assert state_called(client, "refund failed", project) == state


def test_an_ignored_finding_leaves_the_list_until_it_is_reopened(client, project, loop):
    revision = client.backend.store.project(project).revision
    assert "marked ignored" in mark(client, loop, "ignored").text
    assert client.backend.store.project(project).revision == revision
    post(client, shop_runs(60), project)
    assert loop not in open_findings(client)
    mark(client, loop, "open")
    assert loop in open_findings(client)


def test_a_fixed_finding_is_flagged_only_when_a_later_run_shows_it(client, project, loop):
    mark(client, loop, "fixed")
    good, looping = (
        {**run, "run_id": f"new-{run['run_id']}", "started_at": time.time() + 1} for run in shop_runs(2)
    )
    post(client, [*shop_runs(60), good], project)
    assert loop not in open_findings(client)
    post(client, [looping], project)
    assert "returned in 1 run since it was marked fixed" in text(open_findings(client).split("<article")[1])


def test_marks_outlive_a_rebuild(client, project, loop):
    mark(client, loop, "fixed")
    rebuild(client.backend.store, project, LEXICAL)
    assert "marked fixed" in page(client, f"/findings/{loop}")


def test_a_name_follows_its_state_when_that_is_folded(web_client):
    client = web_client("graph.db")
    runs = shop_runs(60)
    post(client, runs[3:4])
    state = state_called(client, "transfer_to_human")
    client.post(f"/states/{state}/name", data={"name": "handed over"})
    post(client, [run for number, run in enumerate(runs) if number % 6 != 3])
    folded = state_called(client, "handed over")
    assert folded != state and folded in client.get(f"/states/{state}").location


def test_a_bad_mark_or_name_is_refused(web_client):
    client = web_client("graph.db")
    post(client, shop_runs(12))
    state = state_called(client, "refund failed")
    assert mark(client, summary(client)["findings"][0]["id"], "done").status_code == 400
    assert mark(client, state, "fixed").status_code == 404
    assert client.post(f"/states/{state}/name", data={"name": "x" * 201}).status_code == 400
    assert client.post("/states/nothing/name", data={"name": "x"}).status_code == 404
    assert client.backend.store.marks("default") == []


def test_marks_are_copied_with_their_project_and_deleted_with_it(store, project):
    add(store, project, shop_runs(2))
    marks = [Mark("f1", "fixed", "It loops", 1.5), Mark("s1", "name", "卡被拒", 2.0)]
    for each in (Mark("f1", "ignored", "It loops", 1.0), *marks):
        store.put_mark(project, each)
    with closing(SqliteStore()) as other:
        copy_project(store, store.project(project), other, "there")
        copy_project(other, other.project("there"), store, f"{project}-back")
    delete_project(store, project)
    store.put_mark(project, marks[0])
    assert (store.marks(project), store.marks(f"{project}-back")) == ([], marks)


def test_a_file_from_before_marks_opens_and_takes_them():
    Path("graph.db").write_bytes(gzip.decompress(RELEASED_GRAPH.read_bytes()))
    with closing(sqlite3.connect("graph.db")) as file:
        file.executescript("DROP TABLE marks; DROP TABLE bundles; PRAGMA user_version = 1")
    with closing(open_store("graph.db")) as store:
        assert store.migrated[0] == 1
        store.put_mark("default", mark := Mark("s1", "name", "Greeting", 1.0))
        assert (store.marks("default"), store.count("default")) == ([mark], 12)


def failing(tool, count, name="", **fields):
    parts = (user("Go."), call(tool, "Error: down"), reply("Sorry."))
    return [chat(*parts, run_id=f"{tool}{name}{number}", success=False, **fields) for number in range(count)]


def test_a_fixed_finding_returns_though_it_has_left_the_ranking(web_client):
    client = web_client("graph.db")
    post(client, failing("pay", 2))
    finding = summary(client)["findings"][0]["id"]
    mark(client, finding, "fixed")
    others = [run for letter in "abcdefghijklmnopq" for run in failing(f"tool_{letter}", 6)]
    post(client, [*others, *failing("pay", 1, "later", started_at=time.time() + 60)])
    assert finding not in [each["id"] for each in summary(client)["findings"][:15]]
    assert "returned in 1 run" in text(open_findings(client)) and "returned" in page(
        client, f"/findings/{finding}"
    )


def test_a_name_is_searched_and_shown_on_seeds_and_the_diff_and_a_filter_changes_no_caption(web_client):
    client = web_client("graph.db")
    post(client, [*scripted_runs(), *scripted_runs(40, mended=True)])
    client.post(f"/states/{state_called(client, 'create_refund failed')}/name", data={"name": "Card trouble"})
    assert "<mark>Card trouble</mark>" in page(client, "/runs?q=card+trouble")
    for url in ("/seeds", "/seeds.jsonl", "/diff"):
        assert "Card trouble" in client.get(url).text, url
    whole, failed = (
        {
            node["id"]: node["caption"]
            for node in client.get(f"/api/projects/default/graph.json{query}").json["nodes"]
        }
        for query in ("", "?verdict=failure")
    )
    assert failed.items() <= whole.items()
