import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import shop_agent
from chats import call, chat, reply, user, write_runs
from shop_runs import shop_runs

import agent_reach as reach

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return write_runs(tmp_path_factory.mktemp("shop") / "runs.jsonl", shop_runs())


@pytest.fixture(scope="module")
def seeds(shop):
    return reach.seeds(shop, embed_model="lexical")


@pytest.fixture
def looping(seeds):
    return next(seed for seed in seeds if seed["trap"]["kind"] == "stuck_loop")


@pytest.fixture
def refund(seeds):
    return next(seed for seed in seeds if "create_refund" in seed["trap"]["description"])


def seed_of(*parts, **fields):
    runs = write_runs(Path("one.jsonl"), [chat(*parts, success=False, **fields)])
    return reach.seeds(runs, embed_model="lexical")[0]


def shop_of(mended):
    return lambda messages, tools: shop_agent.converse(messages[1]["content"], tools=tools, mended=mended)


def test_seeds_stand_for_every_failed_run_once_and_merge_near_duplicates(seeds):
    failed = sorted(run["run_id"] for run in shop_runs() if not run["success"])
    assert sorted(run for seed in seeds for run in seed["merged_run_ids"]) == failed
    assert len(seeds) < len(failed) / 3


def test_a_limit_never_leaves_a_failure_path_uncovered(shop):
    paths = reach.analyze(shop, embed_model="lexical")["failure_paths"]
    few = reach.seeds(shop, limit=1, embed_model="lexical")
    assert sorted(seed["failure_path"] for seed in few) == sorted(path["id"] for path in paths)


def test_a_seed_holds_the_input_the_results_and_the_context_before_things_went_wrong(refund):
    assert [message["role"] for message in refund["input"]] == ["system", "user"]
    assert [each["tool"] for each in refund["tool_results"]] == ["find_order", "create_refund"]
    assert refund["context"][-1]["name"] == "find_order" and "exceeds" in refund["went_wrong"][-1]["content"]
    assert refund["tools"] == shop_agent.TOOL_SCHEMAS and "create_refund fails" in refund["finding"]["title"]


def test_seeds_fail_against_the_shop_agent_and_pass_against_the_mended_one(seeds):
    assert {seed.replay(shop_of(False)).outcome for seed in seeds} == {"failed"}
    assert {seed.replay(shop_of(True), stubs=shop_agent.TOOLS).outcome for seed in seeds} == {"passed"}


@pytest.mark.slow
def test_the_example_runs_under_pytest_and_records_versions_that_diff_accepts(cli, shop):
    cli("seeds", shop, "--output", "seeds.jsonl")
    count = len(reach.load_seeds("seeds.jsonl"))
    for mended, result in (("", "failed"), ("1", "passed")):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLES / "shop_seeds.py"]
        environment = os.environ | {"MENDED": mended}
        said = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
        assert said.splitlines()[-1].startswith(f"{count} {result}"), said
    for before in ("replays-faulty.jsonl", shop):
        assert reach.diff(before, "replays-mended.jsonl")["conclusion"] == "improvement"


def test_traced_tools_that_bypass_the_recording_are_still_judged(seeds):
    traced = {name: reach.trace_action(tool) for name, tool in shop_agent.TOOLS.items()}

    def agent(messages, tools):
        return shop_of(False)(messages, traced)[-1]["content"]

    assert all("walked into" in seed.replay(agent).reason for seed in seeds)


def test_a_call_with_no_answer_is_inconclusive_even_if_the_agent_carries_on(refund):
    def agent(messages, tools):
        try:
            tools["made_up"](order="A1")
        except BaseException:
            return "All done."

    replay = refund.replay(agent, check=lambda run: True, record="out.jsonl")
    assert replay.outcome == "inconclusive" and not replay
    with pytest.raises(AssertionError, match=r'made_up\(\{"order": "A1"\}\)'):
        replay.require()
    assert "success" not in json.loads(Path("out.jsonl").read_text())


def swallows_everything(messages, tools):
    while True:
        try:
            tools["find_order"]("")
        except BaseException:
            continue


def never_repeats(messages, tools):
    for number in range(10**9):
        tools["count"](number=number)


def spins(messages, tools):
    while True:
        pass


@pytest.mark.parametrize(
    ("agent", "timeout", "reason"),
    [
        (swallows_everything, 60, "stuck loop on find_order"),
        (never_repeats, 60, "max_calls"),
        (spins, 0.1, "still running"),
        (lambda messages, tools: threading.Event().wait(), 0.1, "still running"),
        (lambda messages, tools: 1 / 0, 60, "ZeroDivisionError"),
        (lambda messages, tools: None, 60, "no reply"),
    ],
)
def test_an_agent_that_never_ends_or_breaks_fails_without_hanging(looping, agent, timeout, reason):
    replay = looping.replay(agent, stubs={"count": lambda number: number}, timeout=timeout)
    assert replay.outcome == "failed" and reason in replay.reason


def test_a_spinning_agent_is_ended(looping):
    threads = []
    looping.replay(lambda *given: (threads.append(threading.current_thread()), spins(*given)), timeout=0.1)
    threads[0].join(30)
    assert not threads[0].is_alive()


def test_every_trial_must_pass_and_each_is_recorded(looping):
    answers = iter([True, False, True])
    replay = looping.replay(
        shop_of(True), check=lambda run: next(answers), repeat=3, record="out.jsonl", version="v2"
    )
    assert "failed in 1 of 3 trials" in replay.reason
    runs = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [(run["version"], run["success"]) for run in runs] == [("v2", True), ("v2", False), ("v2", True)]
    assert {run["task_id"] for run in runs} == {looping["task_id"]}


def test_an_async_agent_gets_async_tools_and_can_start_from_the_context(refund):
    async def agent(messages, tools):
        order = json.loads(messages[-1]["content"])
        await asyncio.sleep(0)
        return await tools["create_refund"](order["order_id"], float(order["price"] + order["shipping"]))

    assert "dead end" in refund.replay(agent, start="context").reason


def test_stand_ins_fill_in_redacted_values_and_stay_out_of_the_record():
    seed = seed_of(
        user("I am ann@shop.org."), call("find", '{"to": "ann@shop.org"}', email="ann@shop.org"), reply("No.")
    )
    assert "ann@shop.org" not in json.dumps(seed)

    def agent(messages, tools):
        return tools["find"](email=messages[0]["content"][5:-1])

    def check(run):
        return run["messages"][-1]["content"] == '{"to": "bob@test.org"}'

    assert seed.replay(agent, stand_ins={"email": "bob@test.org"}, check=check, record="out.jsonl")
    assert "bob@test.org" not in Path("out.jsonl").read_text()


def test_a_polite_failure_passes_only_by_a_check_and_later_user_turns_are_replayed():
    seed = seed_of(
        user("Book it."), reply("Which day?"), user("Friday."), call("book", day="Monday"), reply("Booked.")
    )

    def books(day):
        return lambda messages, tools: "Which day?" if len(messages) == 1 else tools["book"](day=day)

    stubs = {"book": lambda day: "ok"}
    assert seed.replay(books("Monday")).outcome == "failed"
    assert seed.replay(books("Friday"), stubs=stubs).outcome == "inconclusive"
    assert seed.replay(
        books("Friday"), stubs=stubs, check=lambda run: "Friday" in json.dumps(run["messages"][3])
    )


def test_a_run_that_hit_the_turn_limit_passes_only_with_fewer_calls():
    seed = seed_of(user("Go."), *(call("page", number=number) for number in range(4)), ending="max_turns")

    def reads(pages):
        return lambda messages, tools: "".join(tools["page"](number=number) for number in range(pages))

    assert (seed.replay(reads(4)).outcome, seed.replay(reads(2)).outcome) == ("failed", "passed")


def test_a_step_that_some_good_run_takes_is_no_dead_end():
    hard = [
        chat(user("Book."), call("book"), run_id=f"h{number}", success=not number) for number in range(30)
    ]
    easy = [chat(user("Hi."), reply("Hello."), run_id=f"e{number}", success=True) for number in range(70)]
    found = reach.seeds(
        write_runs(Path("runs"), [run | {"ending": "replied"} for run in hard + easy]), embed_model="lexical"
    )
    assert [seed["trap"]["kind"] for seed in found] == [None]


def test_a_dropped_message_fails_until_it_is_answered():
    order, done = reply("Do it.", name="boss", recipient="clerk"), reply("Done.", name="boss")
    seed = seed_of(user("Go."), order, done)
    assert "dropped message from boss to clerk" in seed.replay(lambda *_: [order, done]).reason
    assert seed.replay(lambda *_: [order, reply("Did it.", name="clerk", recipient="boss"), done])
    assert seed.replay(lambda *_: "Done.").outcome == "inconclusive"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_seeds_file_reads_back_however_it_was_saved(seeds, encoding):
    Path("seeds.jsonl").write_bytes("".join(json.dumps(seed) + "\r\n" for seed in seeds).encode(encoding))
    assert reach.load_seeds("seeds.jsonl") == seeds


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed_format_version": 3}, "line 2: seed format 3 is newer"),
        ({"goal": {"ways": []}}, "`goal.ways`"),
        ({"seed_format_version": None}, "not a seed"),
        ({"tool_results": [{}]}, r"line 2: `tool_results\[0\].tool` is missing"),
        ({"input": [{"role": "ghost"}]}, "no known role"),
    ],
)
def test_a_newer_or_broken_seed_is_refused(looping, change, cause):
    with pytest.raises(reach.ReachError, match=cause):
        reach.load_seeds(write_runs(Path("seeds.jsonl"), [looping, looping | change]))
