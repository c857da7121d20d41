"""The pages for diffs, seeds, agents and coverage."""

import json

import pytest
from chats import chat, reply, user, write_runs
from shop_runs import shop_runs

import agent_reach as reach


@pytest.fixture(scope="module")
def db(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    team = [chat(user("Go."), reply("Do it.", name="<i>boss", recipient="clerk"), success=False)]
    for project, runs in (
        ("default", shop_runs(60, mended=True)),
        ("default", shop_runs(60)),
        ("team", team),
    ):
        path = write_runs(folder / "runs.jsonl", runs)
        cli("ingest", path, "--db", folder / "runs.db", "--project", project, "--embed-model", "lexical")
    return folder / "runs.db"


def test_the_diff_page_compares_the_two_newest_versions_as_the_command_does(web_client, db):
    client = web_client(db)
    assert "<h2>Regression</h2>" in client.get("/diff").text
    assert "<h2>Improvement</h2>" in client.get("/diff?before=scripted&after=scripted-mended").text
    assert client.get("/diff.json").json == reach.diff("scripted-mended", "scripted", db=db)
    assert client.get("/diff.md").text.startswith("## Regression")
    assert client.get("/diff?before=nothing").status_code == 404
    assert "Nothing to compare yet" in client.get("/diff?project=team").text


def test_the_seeds_page_gives_the_file_that_the_command_writes(web_client, db):
    client = web_client(db)
    assert "a stuck loop on find_order" in client.get("/seeds").text
    assert list(map(json.loads, client.get("/seeds.jsonl").text.splitlines())) == reach.seeds(db=db)
    assert "nothing to replay" in client.get("/seeds?version=scripted-mended").text


def test_the_agents_and_coverage_pages_show_their_figures(web_client, db):
    client = web_client(db)
    assert "&lt;i&gt;boss → clerk" in client.get("/agents?project=team").text
    assert "No agent addresses another" in client.get("/agents").text
    assert reach.analyze(db=db)["coverage"]["note"].replace("'", "&#39;") in client.get("/coverage").text


@pytest.mark.slow
@pytest.mark.parametrize("standalone", [True, False])
def test_a_change_leads_to_its_coloured_state_on_the_graph(tab, serve, db, standalone):
    if standalone:
        tab.set_content(reach.diff("scripted-mended", "scripted", db=db).html())
    else:
        tab.goto(f"{serve(db)}/diff")
    tab.locator(".finding", has=tab.locator("h3", has_text="Stuck loop")).get_by_role(
        "button", name="Show on graph"
    ).click()
    nodes = tab.evaluate("() => diffGraph.drawn.nodes")
    chosen = next(node for node in nodes if node["borderWidth"] == 5)
    assert "find_order failed" in chosen["label"] and "NEW" in chosen["label"]
    assert len({node["color"]["background"] for node in nodes}) >= 3
