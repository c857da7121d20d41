import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from chats import call, chat, reply, user, write_runs

from agent_reach.chat import run_from_chat
from agent_reach.ingest import parallel
from agent_reach.ingest.parallel import prepare_all
from agent_reach.ingest.prepare import Preparer
from agent_reach.ingest.rules import Rules
from agent_reach.ingest.settings import Choices
from agent_reach.reducer.cores import usable_cores

SETTINGS = Choices("lexical", rules=Rules.from_json('{"results": {"error": ["^Nope"]}}')).within(None)
RECORDS = [
    chat(
        user(f"Refund order {number}"),
        *[call("refund", "Nope" if number % 3 else "Refunded", order_id=f"A{number}")] * (number % 5),
        reply("I have refunded it."),
        run_id=str(number),
        started_at=1_750_000_000 + number,
        success=bool(number % 2),
    )
    for number in range(60)
]
RUNS = list(map(run_from_chat, RECORDS))
ALONE = list(map(Preparer.of(SETTINGS).prepare, RUNS))


class Counting(Preparer):
    """Counts the runs that this process prepares."""

    here = 0

    def prepare(self, *run):
        self.here += 1
        return super().prepare(*run)


@pytest.fixture(autouse=True)
def children(monkeypatch):
    """Small shares on three cores. Gives the children that are started, and checks that none is left."""
    started, start = [], parallel._start_children
    monkeypatch.setattr(parallel, "_SHARE", 20)
    monkeypatch.setattr(parallel, "_WORTH_A_CHILD", 0)
    monkeypatch.setattr(parallel, "usable_cores", lambda: 3)
    monkeypatch.setattr(parallel, "_start_children", lambda *given: started.extend(start(*given)) or started)
    before = set(psutil.Process().children())
    yield started
    assert set(psutil.Process().children()) <= before


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def slowly(children, runs=RUNS, once_ready=lambda: None, *, answered=True):
    """The runs, with pauses in which the children start and answer."""
    yield from runs[:10]
    wait_for(lambda: all(child._is_ready for child in children))
    once_ready()
    yield from runs[10:]
    wait_for(lambda: not answered or not any(child._held for child in children))


def test_children_make_what_this_process_would_and_in_its_order(children):
    preparer = Counting.of(SETTINGS)
    assert list(prepare_all(slowly(children), preparer, SETTINGS)) == ALONE
    assert len(children) == 2
    assert preparer.here < 20


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_child_that_dies_or_hangs_costs_only_time(children, fate):
    def strike():
        for child in children:
            child._process.send_signal(fate)

    runs = slowly(children, once_ready=strike, answered=False)
    assert list(prepare_all(runs, Preparer.of(SETTINGS), SETTINGS)) == ALONE


@pytest.mark.parametrize(
    ("cores", "program"), [(1, sys.executable), (3, "/no/such/python"), (3, "/bin/uwsgi")]
)
def test_with_one_core_or_no_interpreter_the_work_is_done_here(children, monkeypatch, cores, program):
    monkeypatch.setattr(parallel, "usable_cores", lambda: cores)
    monkeypatch.setattr(sys, "executable", program)
    assert list(prepare_all(RUNS, Preparer.of(SETTINGS), SETTINGS)) == ALONE
    assert not children


def test_a_run_that_cannot_be_prepared_raises_here(children):
    runs = [*RUNS[:20], replace(RUNS[20], metadata={"when": Path()}), *RUNS[21:]]
    with pytest.raises(TypeError, match="not JSON serializable"):
        list(prepare_all(slowly(children, runs, answered=False), Preparer.of(SETTINGS), SETTINGS))


def test_an_interruption_leaves_no_child_behind(children):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(prepare_all(slowly(children, once_ready=interrupt), Preparer.of(SETTINGS), SETTINGS))
    assert children


def test_a_script_without_a_main_guard_runs_once_and_keeps_its_own_check(tmp_path):
    write_runs(tmp_path / "runs.jsonl", RECORDS)
    script = """
import threading, agent_reach
from agent_reach.ingest import parallel
parallel._WORTH_A_CHILD, parallel._SHARE, parallel.usable_cores = 0, 20, lambda: 2
print("started")
seen = []
def work():
    print(agent_reach.analyze("runs.jsonl", check=seen.append, embed_model="lexical")["runs"], len(seen))
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout == "started\n60 60\n"


@pytest.mark.parametrize(
    ("files", "is_capped"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_container_has_the_cores_of_its_quota(tmp_path, monkeypatch, files, is_capped):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if is_capped else 16)
