"""The platform on intercode-sql: its rate from queue to Neo4j, its latency and memory, and how it scales.

It starts a Neo4j, a Redis and two workers of its own. Every rate is in decisions a second.
"""

from __future__ import annotations

import os
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import psutil
from measuring import Targets, corpus

from agent_reach.analysis.project import analyse_project
from agent_reach.cypher.store import Neo4jStore
from agent_reach.graph import EVERYTHING, run_key
from agent_reach.ingest.pipeline import Pipeline
from agent_reach.ingest.reading import start_reading
from agent_reach.model import Label, Run
from agent_reach.store.protocol import Store, StoredRun, Transaction
from agent_reach.store.sqlite import SqliteStore
from agent_reach.workers.queue import BATCH, Queue
from agent_reach.workers.services.control import start, stop
from agent_reach.workers.services.definitions import NEO4J, REDIS, WORKER
from agent_reach.workers.services.processes import Process
from agent_reach.workers.services.site import DEFAULT_PORTS, Site, load_site

WORKERS = (WORKER, WORKER._replace(name="second-worker"))
SERVICES = (REDIS, NEO4J, *WORKERS)
MERGE = Path(__file__).with_name("merge_one_decision.cypher").read_text()
LOCAL = "reference"


def timed(action: Callable[[], object]) -> float:
    begun = time.perf_counter()
    action()
    return time.perf_counter() - begun


def decisions(runs: Sequence[Run]) -> int:
    return sum(event.role == "assistant" for run in runs for event in run.events)


def through_queue(queue: Queue, store: Store, project: str, runs: Sequence[Run], batch: int = BATCH) -> float:
    """From the first publish until the last run is stored. The sender shares the cores."""
    before = store.count(project)
    begun = time.perf_counter()
    queue.publish(project, runs, batch=batch)
    while queue.depth():
        time.sleep(0.02)
    seconds = time.perf_counter() - begun
    assert store.count(project) == before + len(runs)
    return decisions(runs) / seconds


def merge_each_decision(store: Neo4jStore, reduced: Sequence[StoredRun]) -> float:
    """The obvious way, given runs that are already reduced: the best of three rounds, on an indexed label."""
    store.connection.write("CREATE CONSTRAINT IF NOT EXISTS FOR (n:Plain) REQUIRE n.id IS UNIQUE")
    steps = [
        {"source": here.state, "action": step.action, "target": there.state}
        for stops, taken in (run.trajectory.path for run in reduced[::72])
        for (here, there), step in zip(pairwise(stops), taken, strict=True)
    ]
    with store.connection.driver.session() as session:

        def write() -> None:
            for step in steps:
                session.execute_write(lambda transaction, step=step: transaction.run(MERGE, step).consume())

        return len(steps) / min(timed(write) for _ in range(3))


def write_bare(store: Store, project: str, local: Store, reduced: Sequence[StoredRun], copy: int = 0) -> None:
    """Store runs that are already reduced, with their verdicts, under new ids."""

    def create(transaction: Transaction) -> None:
        if not transaction.project():
            transaction.reset(local.project(LOCAL).settings)
            transaction.add(local.states(LOCAL), local.wordings(LOCAL))

    def renamed(run: StoredRun) -> StoredRun:
        name = f"{run.trajectory.run_id}-{copy}"
        return run._replace(
            trajectory=replace(run.trajectory, run_id=name, key=run_key(run.trajectory.version, name))
        )

    def put(transaction: Transaction) -> None:
        traces = (run.trajectory for run in batch if run.trajectory.verdict != "unknown")
        transaction.put_labels([Label(trace.run_id, trace.verdict == "success") for trace in traces])
        transaction.put_runs(batch)

    store.write(project, create)
    for at in range(0, len(reduced), BATCH):
        batch = list(map(renamed, reduced[at : at + BATCH]))
        store.write(project, put)


def latency(queue: Queue, store: Store, run: Run) -> float:
    before = store.count("idle")
    begun = time.perf_counter()
    queue.publish("idle", [run])
    while store.count("idle") == before:
        time.sleep(0.02)
    return time.perf_counter() - begun


def clusters(store: Store, project: str) -> tuple[list[tuple[object, ...]], float]:
    begun = time.perf_counter()
    found = analyse_project(store, project, EVERYTHING)
    seconds = time.perf_counter() - begun
    return [(cluster.steps, round(cluster.share, 9)) for cluster in found.failure_paths], seconds


def peak_megabytes(site: Site) -> float:
    """The most that either worker has held, its main process and its child together."""

    def peak(process: psutil.Process) -> float:
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    mains = [psutil.Process(Process(site.folder, worker.name).pid()) for worker in WORKERS]
    return max(sum(map(peak, [main, *main.children()])) for main in mains)


def measure(site: Site, runs: list[Run], local: Store, targets: Targets) -> None:
    queue = Queue(site.env["AGENT_REACH_BROKER"])
    store = Neo4jStore(site.env["AGENT_REACH_DB"], password=site.secrets["neo4j"])
    reduced = local.runs(LOCAL, local.keys(LOCAL))

    waits = [latency(queue, store, run) for run in runs[:3500:500]]
    figure = f"first {waits[0]:.2f} s, median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s"
    targets.check("a run sent to an idle platform is visible within 2 s", figure, max(waits) <= 2)

    # Java speeds up over its first minute, so both sides are timed in turns, after one pass of each.
    turns = [
        (through_queue(queue, store, f"empty-{turn}", runs), merge_each_decision(store, reduced))
        for turn in range(4)
    ]
    print(
        "       in turn, queue and MERGE:",
        "; ".join(f"{ours:,.0f} and {theirs:,.0f}" for ours, theirs in turns),
    )
    empty, merge = map(statistics.median, zip(*turns[1:], strict=True))
    single = through_queue(queue, store, "single", runs[::24], batch=1)
    bare = decisions(runs) / timed(lambda: write_bare(store, "one", local, reduced))
    for what, rate in (
        ("one MERGE a decision", merge),
        ("queue, one run a message", single),
        ("bare batches", bare),
    ):
        print(f"       {what}: {rate:,.0f} a second, {rate / merge:.1f} times")
    figure = f"{empty:,.0f} a second, {empty / merge:.1f} times"
    targets.check("queue to Neo4j at 20 times one MERGE a decision", figure, empty >= 20 * merge)

    for copy in range(10):
        write_bare(store, "ten", local, reduced, copy)
    print(
        f"       every trace of {store.count('ten'):,} runs read in {timed(lambda: store.trajectories('ten')):.1f} s"
    )
    clusters(store, "single")
    (one, short), (ten, long) = clusters(store, "one"), clusters(store, "ten")
    targets.check("ten copies give the same failure clusters", f"{len(one)} and {len(ten)}", one == ten != [])
    figure = f"{short:.1f} s and {long:.1f} s, {long / short:.1f} times"
    targets.check("ten copies are analysed in at most 12 times as long", figure, long <= 12 * short)

    full = through_queue(queue, store, "ten", runs)
    figure = f"{full:,.0f} a second, {full / empty:.0%}"
    targets.check("with 72,360 runs stored, 70% of the rate when empty", figure, full >= 0.7 * empty)
    memory = peak_megabytes(site)
    targets.check("a worker stays under 1 GB", f"{memory:.0f} MB", memory < 1000)


def main() -> None:
    path, targets = corpus("intercode-sql"), Targets()
    with tempfile.TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("AGENT_REACH_")]:
            del os.environ[name]
        os.environ["AGENT_REACH_CACHE"] = folder
        runs = [item for item in start_reading().paths([path]) if isinstance(item, Run)]
        local = SqliteStore()
        Pipeline(local, LOCAL).ingest(runs)  # This also warms the embedding cache.
        with ExitStack() as held:
            sockets = {
                name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in DEFAULT_PORTS
            }
            ports = {name: each.getsockname()[1] for name, each in sockets.items()}
        site = load_site(Path(folder, ".agent-reach"), ports)
        try:
            start(site, SERVICES)
            measure(site, runs, local, targets)
        finally:
            stop(site.folder, [service._replace(grace=0) for service in SERVICES])
    targets.finish()


if __name__ == "__main__":
    main()
