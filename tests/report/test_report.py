from collections import Counter
from pathlib import Path

import pytest
from chats import call, chat, reply, user, write_runs
from shop_runs import shop_runs

pytestmark = pytest.mark.slow


@pytest.fixture
def open_report(browser, cli):
    """Opens the report on some runs with the network off. No request and no error may occur."""
    context, problems = browser.new_context(offline=True, viewport={"width": 1440, "height": 900}), []

    def open_(runs):
        cli("analyze", write_runs(Path("runs.jsonl"), runs), "--embed-model", "lexical")
        page, address = context.new_page(), Path("report.html").resolve().as_uri()
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url == address or problems.append(request.url))
        page.goto(address)
        return page

    yield open_
    context.close()
    assert problems == []


def test_findings_come_first_and_choosing_one_lights_up_its_path(open_report):
    page = open_report(shop_runs())
    assert page.locator("h2").all_inner_texts()[:2] == ["What to fix first", "Behaviour graph"]
    assert page.evaluate("graph.drawn.nodes.filter(node => node.lit).length") == 0
    page.locator("#findings article", has_text="get_weather").get_by_text("Show on graph").click()
    lit = page.evaluate("graph.drawn.nodes.filter(node => node.lit).map(node => node.label).join()")
    assert "get_weather" in lit and "create_refund" not in lit


def test_clicking_a_state_on_the_canvas_shows_its_actions_and_real_exchanges(open_report):
    page = open_report(shop_runs())
    canvas = page.locator(".network canvas")
    canvas.scroll_into_view_if_needed()
    place = "graph.network.canvasToDOM(graph.drawn.nodes.find(node => node.label.startsWith('create_refund failed')))"
    canvas.click(position=page.evaluate(place))
    about = page.locator("#about").inner_text()
    assert "Actions" in about and "create_refund(order_id=" in about and "Error: refund of" in about


def test_the_table_of_states_sorts_by_keyboard(open_report):
    page = open_report(shop_runs())
    for descending in (True, False):
        page.locator("#states th").get_by_text("Visits").press("Enter")
        visits = list(map(int, page.locator("#states tbody td:nth-child(3)").all_inner_texts()))
        assert visits == sorted(visits, reverse=descending) and visits[0] != visits[-1]


def test_at_most_twenty_edges_are_drawn_from_a_state_and_the_counts_use_all(open_report):
    page = open_report([chat(user("Go"), call(f"tool_{number}")) for number in range(30)])
    page.locator("#graph-size").press("End")
    page.check("#graph-all-edges")
    assert max(Counter(page.evaluate("graph.drawn.edges.map(edge => edge.from)")).values()) == 20
    assert "all 30 transitions" in page.locator("#graph").inner_text()


def test_text_from_runs_stays_text(open_report):
    markup = "</script><img src=x onerror=alert(1) href=y>{{ 7*7 }}订单"
    turns = [
        user(markup),
        *[call(markup, f"Error: {markup}", **{markup: markup})] * 3,
        reply(markup, name=markup),
    ]
    page = open_report(
        [
            chat(
                *turns,
                run_id=f"{markup}{n}",
                task_id=markup,
                version=markup,
                tools=[f"{markup}!"],
                success=n > 3,
            )
            for n in range(8)
        ]
    )
    page.locator("#findings").get_by_text("Show on graph").first.click()
    assert markup in page.locator("#about").inner_text()
    assert page.locator("img").count() == 0
