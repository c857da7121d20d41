import re

from chats import call, chat, reply, user, write_runs
from projects import shop_runs

import agent_reach as reach

MARKUP = "<img src=x onerror=alert(1)>"


def words(html):
    section = html.partition('<section id="reach">')[2].partition("</section>")[0]
    return " ".join(re.sub(r"<[^>]*>", " ", re.sub(r"</?a\b[^>]*>", "", section)).split())


def test_the_report_and_the_web_app_show_the_measures_and_layers_by_version(tmp_path, web_client):
    hostile = chat(
        user("Hi"), call("pay", f"Error: permission denied {MARKUP}"), success=False, version=MARKUP
    )
    runs = write_runs(tmp_path / "runs.jsonl", [*shop_runs(12), hostile])
    report = reach.analyze(runs, db=tmp_path / "graph.db", embed_model="lexical").html()
    client = web_client(tmp_path / "graph.db")
    for html in (report, client.get("/reach").text):
        assert re.search(r"v1 6 60% 3/5, \S+ 20% 1/5, \S+ 50% 2/4, \S+ 1.33 0 1 0 0 0 1 ", words(html))
        assert "All versions 13" in words(html) and "A call was denied" in words(html)
        assert "<img src=x" not in html
    assert "v1" not in words(client.get("/reach?version=v2").text)


def test_without_verdicts_the_report_says_how_to_supply_them(tmp_path):
    runs = write_runs(tmp_path / "runs.jsonl", [chat(user("Hi"), reply("Done!"))])
    assert "No run has a verdict" in words(reach.analyze(runs, embed_model="lexical").html())
