"""Runs whose results never merge, so that each opens states: the worst case for finding the nearest one.

The embedder is `lexical`, since a model's time for each new text would hide the search. It starts a Neo4j of its own.
"""

from __future__ import annotations

import random
import statistics
import string
import tempfile
import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from measuring import Targets
from servers import neo4j_at, new_site

from agent_reach.cypher.store import Neo4jStore
from agent_reach.ingest.pipeline import Pipeline
from agent_reach.ingest.settings import Choices
from agent_reach.model import Event, Run, ToolCall
from agent_reach.store.opening import open_store
from agent_reach.store.protocol import Store

CALLS = 4
# At the usual threshold some results would join the one before them, which is part of their context.
LEXICAL = Choices("lexical", threshold=0.8)
_chance = random.Random(0)


def unlike_runs(count: int) -> list[Run]:
    """Every call is to one tool, so that all results share a signature, and every text is new."""

    def text() -> str:
        return " ".join("".join(_chance.choices(string.ascii_lowercase, k=7)) for _ in range(12))

    def events() -> tuple[Event, ...]:
        asked = (Event("assistant", calls=(ToolCall("search", {"page": page}),)) for page in range(CALLS))
        turns = (event for call in asked for event in (call, Event("tool", text())))
        return (Event("user", "Look into this."), *turns, Event("assistant", "Done."))

    return [Run(f"{_chance.random()}", events()) for _ in range(count)]


def ingest(store: Store, project: str, runs: Sequence[Run]) -> float:
    """As a worker that has just started does it."""
    begun = time.perf_counter()
    Pipeline(store, project, LEXICAL).ingest(runs)
    return time.perf_counter() - begun


def measure(name: str, store: Store, targets: Targets) -> None:
    def small() -> float:
        return ingest(store, uuid.uuid4().hex, unlike_runs(500))

    small()  # To warm up.
    before, large, after = small(), ingest(store, "large", unlike_runs(5_000)), small()
    usual, states = statistics.mean([before, after]), len(store.states("large"))
    assert states >= 5_000 * CALLS, "The results have merged."
    targets.check(
        f"{name}: 5,000 runs whose results never merge in at most 12 times as long as 500",
        f"{large / usual:.1f} times ({large:.1f} s against {usual:.1f} s, {states:,} states)",
        large <= 12 * usual,
    )
    first = ingest(store, "large", unlike_runs(1))
    print(f"       {name}: a new worker's first run takes {first:.1f} s, to catch up on those states")


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_store(str(Path(folder, "graph.db")))) as store:
            measure("SQLite", store, targets)
        site = new_site(folder)
        with neo4j_at(site) as db, closing(Neo4jStore(db, password=site.secrets["neo4j"])) as store:
            measure("Neo4j", store, targets)
    targets.finish()


if __name__ == "__main__":
    main()
