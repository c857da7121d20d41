"""The web app: its pages on Neo4j with one copy of intercode-sql and with ten, and large graphs in Chromium."""

from __future__ import annotations

import json
import os
import random
import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import closing
from html import unescape
from pathlib import Path

from bench_platform import LOCAL, timed, write_bare
from measuring import Targets, corpus
from playwright.sync_api import Page, sync_playwright
from servers import get, neo4j_at, new_site, served

from agent_reach.cypher.store import Neo4jStore
from agent_reach.ingest.pipeline import Pipeline
from agent_reach.ingest.reading import start_reading
from agent_reach.ingest.settings import Choices
from agent_reach.store.sqlite import SqliteStore

COPIES = {"one": 1, "ten": 10}
ROUNDS = 15
# Each waits for the frame after the one that draws the change.
ACT = """async ([id, value]) => {
  const begun = performance.now(), control = document.getElementById(id);
  control[control.type === "checkbox" ? "checked" : "value"] = value;
  control.dispatchEvent(new Event("input"));
  for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
  return performance.now() - begun;
}"""
ACTIONS = [
    ("graph-search", "step_1"),
    ("graph-search", ""),
    ("graph-only", "failures"),
    ("graph-only", ""),
    ("graph-zoom", "signatures"),
    ("graph-zoom", "states"),
    ("graph-size", "150"),
    ("graph-all-edges", True),
]


def load(url: str) -> float:
    return timed(lambda: get(url))


def pages_of(address: str, project: str) -> dict[str, str]:
    """Every page in the top bar, and a finding, its state and a run as the links lead to them."""

    def first(kind: str, page: str) -> str:
        return address + unescape(re.search(rf'href="(/{kind}/[^"#]+)', page)[1])

    overview = get(f"{address}/?project={project}")
    bar = re.findall(r'href="([^"]+)"[^>]*>([^<]+)', overview.split("<nav")[1].split("</nav>")[0])
    finding = get(first("findings", overview))
    return {name: address + unescape(url) for url, name in bar} | {
        "Finding": first("findings", overview),
        "State": first("states", finding),
        "Run": first("runs", finding),
        "Run search": f"{address}/runs?project={project}&q=unknown+column&page=3",
    }


def measure_pages(targets: Targets, address: str) -> None:
    pages = {}
    for project in COPIES:
        print(f"       first load after starting, {project}: {load(f'{address}/?project={project}'):.2f} s")
        pages[project] = pages_of(address, project)
    for name in pages["one"]:
        times: dict[str, list[float]] = {project: [] for project in COPIES}
        for _ in range(ROUNDS):
            for project in COPIES:
                times[project].append(1000 * load(pages[project][name]))
        one, ten = (statistics.median(each) for each in times.values())
        firsts = " and ".join(f"{each[0]:.0f}" for each in times.values())
        figure = f"{ten / one:.2f}x ({one:.0f} and {ten:.0f} ms; first visits {firsts} ms)"
        targets.check(f"{name} with ten copies, at most 2x one copy", figure, ten <= 2 * one)


def walks(paths: list[list[int]]) -> bytes:
    """A run for each path, in which every number is a tool of its own, and so a state of its own."""

    def messages(path: list[int]) -> Iterator[dict[str, object]]:
        for tool in path:
            function = {"name": f"step_{tool}", "arguments": "{}"}
            yield {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}
            yield {"role": "tool", "tool_call_id": "c", "content": "done"}

    runs = (
        {"run_id": str(number), "success": bool(number % 2), "messages": list(messages(path))}
        for number, path in enumerate(paths)
    )
    return "\n".join(map(json.dumps, runs)).encode()


def graphs() -> dict[str, list[list[int]]]:
    chance = random.Random(1)
    edges = [(tool, (tool + step) % 49) for tool in range(49) for step in range(1, 29)]
    chains = [list(range(first, first + 10)) for first in range(0, 5000, 10)]
    return {
        "small": [[chance.randrange(19) for _ in range(3)] for _ in range(40)],
        "dense": [list(edge) for edge in edges],
        "large": chains + [[chance.randrange(5000) for _ in range(6)] for _ in range(500)],
    }


def in_browser(tab: Page, url: str) -> tuple[float, float]:
    """Milliseconds to load the page, and for its slowest control. Each is the best of three."""
    loads, actions = [], []
    for _ in range(3):
        loads.append(1000 * timed(lambda: (tab.goto(url), tab.evaluate(ACT, ["graph-only", ""]))))
        actions.append([tab.evaluate(ACT, list(action)) for action in ACTIONS])
    return min(loads), max(map(min, zip(*actions, strict=True)))


def measure_graphs(targets: Targets, folder: str) -> None:
    with (
        served("graphs.db", {"AGENT_REACH_EMBED_MODEL": "lexical"}, folder) as (address, _),
        sync_playwright() as driver,
    ):
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=program, args=[only_loopback])
        tab = browser.new_page(viewport={"width": 1366, "height": 800})
        small = None
        for project, paths in graphs().items():
            get(f"{address}/api/runs?project={project}", walks(paths))
            analysed = load(f"{address}/graph?project={project}")
            graph = json.loads(get(f"{address}/api/projects/{project}/graph.json"))
            size = f"{len(graph['nodes']):,} states and {len(graph['edges']):,} edges"
            opening, action = in_browser(tab, f"{address}/graph?project={project}")
            figure = f"loads in {opening:.0f} ms, slowest control {action:.0f} ms (analysed once in {analysed:.1f} s)"
            if small is None:
                small = opening, action
                print(f"       a graph of {size}: {figure}")
            else:
                what = f"a graph of {size} loads and answers within 3x the small one's times"
                targets.check(what, figure, opening <= 3 * small[0] and action <= 3 * small[1])


def main() -> None:
    targets, local = Targets(), SqliteStore()
    Pipeline(local, LOCAL, Choices("lexical")).ingest(start_reading().paths([corpus("intercode-sql")]))
    reduced = local.runs(LOCAL, local.keys(LOCAL))
    with tempfile.TemporaryDirectory() as folder:
        site = new_site(Path(folder, "platform"))
        password = site.secrets["neo4j"]
        with neo4j_at(site) as db:
            with closing(Neo4jStore(db, password=password)) as store:
                for project, copies in COPIES.items():
                    for copy in range(copies):
                        write_bare(store, project, local, reduced, copy)
            with served(db, {"AGENT_REACH_DB_PASSWORD": password}, folder) as app:
                measure_pages(targets, app.address)
        measure_graphs(targets, folder)
    targets.finish()


if __name__ == "__main__":
    main()
