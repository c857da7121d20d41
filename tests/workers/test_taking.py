"""A worker never holds the only copy of a message, and never sits there alive and idle while messages wait."""

import signal
import sys

import psutil
import pytest
from projects import eventually, read, shop_runs

from agent_reach.workers.queue import UNACKED

pytestmark = pytest.mark.slow


@pytest.fixture
def db(tmp_path):
    return str(tmp_path / "graph.db")


def worker_after(change):
    """The command of a worker in which this line of Python has run first."""
    return [sys.executable, "-c", f"{change}\nfrom agent_reach.cli.main import main\nmain()", "worker"]


def test_a_worker_killed_just_after_taking_a_message_loses_nothing(queue, start_worker, db, store):
    dying = "import os, kombu.transport.redis as r; r.QoS.append = lambda *_: os.kill(os.getpid(), 9)"
    worker = start_worker(db, program=worker_after(dying))
    queue.publish("p", read(shop_runs(3)))
    eventually(lambda: not worker.process.pid())
    assert (queue.redis.llen("agent-reach"), queue.redis.hlen(UNACKED), queue.depth()) == (0, 0, 1)
    start_worker(db, program=worker_after("import agent_reach.workers.queue as q; q.SILENT_SECONDS = 2"))
    eventually(lambda: not queue.depth())
    assert store.count("p") == 3


UNHEARD = """
import redis, kombu.transport.redis as r
sound, failures = r.QoS.ack, iter(range(4))
def ack(self, tag):
    if next(failures, None) is not None:
        raise redis.ConnectionError
    sound(self, tag)
r.QoS.ack = ack
"""


def test_a_worker_goes_on_after_acknowledgements_that_redis_never_heard(queue, start_worker, db, store):
    start_worker(db, program=worker_after(UNHEARD))
    for count, run in enumerate(read(shop_runs(6)), 1):
        queue.publish("p", [run])
        eventually(lambda count=count: store.count("p") == count, seconds=30)


def test_a_worker_whose_child_is_frozen_exits_for_its_supervisor_to_replace(queue, start_worker, db):
    worker = start_worker(
        db, program=worker_after("import agent_reach.workers.progress as p; p.STALL_SECONDS = 4")
    )
    (child,) = psutil.Process(worker.process.pid()).children()
    child.send_signal(signal.SIGSTOP)
    queue.publish("p", read(shop_runs(3)))
    eventually(lambda: not worker.process.pid())
    assert "stopped consuming" in worker.process.last_words()
    assert queue.depth() == 1
