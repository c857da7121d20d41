"""Seeds assert what the task needs, so that only doing the task passes them."""

import json
from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path

import pytest
import shop_agent
from chats import call, chat, reply, user, write_runs
from shop_runs import shop_runs

import agent_reach as reach
from agent_reach.ingest.reading import start_reading

LOOK = call("get_order", '{"paid_by": "card"}', order="A1")
TALK = ("Have a nice day!", "What is your order number?", "I have made the change.", "", None)


def refund(method):
    return call("refund", '{"status": "refunded"}', order="A1", method=method)


def trial(name, *calls, **fields):
    return chat(
        user("Refund A1."), *calls, reply("Done."), run_id=name, task_id="t", success=name != "bad", **fields
    )


def seeds_of(*runs, **options):
    return reach.seeds(write_runs(Path("runs.jsonl"), runs), embed_model="lexical", **options)


def making(*calls):
    """An agent that makes these calls on its first turn."""
    left = list(calls)

    def agent(messages, tools):
        while left:
            name, arguments = left.pop(0)
            tools[name](**arguments) if isinstance(arguments, dict) else tools[name](arguments)
        return "Done."

    return agent


def refunding(method):
    return making(("get_order", {"order": "A1"}), ("refund", {"order": "A1", "method": method}))


@pytest.mark.parametrize("evidence", ["trials", "expected"])
def test_only_the_right_write_with_the_right_argument_passes(evidence):
    needed = [{"name": "refund", "arguments": {"order": "A1", "method": "card"}}]
    [seed] = (
        seeds_of(trial("bad", LOOK, refund("voucher")), trial("good", LOOK, refund("card")))
        if evidence == "trials"
        else seeds_of(trial("bad", LOOK, refund("voucher"), expected_calls=needed))
    )
    assert seed["goal"]["evidence"] == evidence and seed.replay(refunding("CARD"))
    for method in ("voucher", "cash"):
        replay = seed.replay(refunding(method), check=lambda run: True)
        assert replay.outcome == "failed" and f"with method {method}; the task needed card" in replay.reason
    assert "never got done" in seed.replay(making(("get_order", {"order": "A1"}))).reason
    assert seed.replay(making(("get_order", {"order": "B2"}))).outcome == "inconclusive"


def test_a_task_with_no_write_needs_the_reads_that_good_trials_share():
    aside = call("get_weather", "Sunny", city="Leeds")
    [seed] = seeds_of(trial("bad", LOOK, refund("card")), trial("one", LOOK, aside), trial("two", LOOK))
    assert seed.replay(making(("get_order", {"order": "A1"})))
    assert "never read get_order(order=A1)" in seed.replay(making(("get_weather", {"city": "Leeds"}))).reason
    assert "does not need" in seed.replay(refunding("card")).reason
    assert not any(seed.replay(making(), start=start) for start in ("input", "context"))


def test_with_nothing_to_go_by_a_task_with_no_write_is_inconclusive():
    [seed] = seeds_of(trial("bad", LOOK, refund("card"), expected_calls=[]))
    assert seed.replay(making(("get_order", {"order": "A1"}))).outcome == "inconclusive"
    assert seed.replay(making(), check=lambda run: True)


def test_a_hidden_address_must_be_the_right_one():
    def mail(to):
        return call("send_email", "Sent.", to=to)

    [seed] = seeds_of(trial("bad", mail("bob@shop.org")), trial("good", mail("ann@shop.org")))
    hidden = seed["goal"]["ways"][0]["writes"][0]["arguments"]["to"]
    outcomes = [
        seed.replay(making(("send_email", {"to": to}))).outcome
        for to in (hidden, "ann@shop.org", "eve@shop.org")
    ]
    assert "ann@" not in json.dumps(seed) and outcomes == ["passed", "passed", "failed"]


def test_a_seed_of_format_1_still_passes_by_keeping_clear_of_its_trap():
    released = Path(__file__).parents[1] / "migrations/released/0.1/seeds.jsonl.gz"
    old = [seed for seed in reach.load_seeds(released) if seed["trap"]["kind"]]
    assert old and all(seed.replay(lambda *_: "Have a nice day!") for seed in old)
    assert not any(seed.replay(lambda *_: "Have a nice day!") for seed in seeds_of(*shop_runs()))


def test_the_shops_test_set_tells_the_broken_agent_from_the_mended_one():
    def outcomes(mended):
        def agent(messages, tools):
            return shop_agent.converse(messages[1]["content"], tools=tools, mended=mended)

        return Counter(seed.replay(agent, stubs=shop_agent.TOOLS).outcome for seed in seeds)

    seeds = seeds_of(*shop_runs(test_set=True))
    # With no order number the mended agent asks for one, and these recordings hold no answer.
    unanswered = sum(seed["trap"]["kind"] == "stuck_loop" for seed in seeds)
    assert outcomes(False) == {"failed": len(seeds)}
    assert outcomes(True) == {"passed": len(seeds) - unanswered, "inconclusive": unanswered}


def test_each_finding_has_seeds_or_says_why_not(cli):
    as_text = [
        chat(user("Go."), reply('<tool_call>{"name": "pay", "arguments": {}}</tool_call>'), run_id="text")
    ]
    looping = [chat(user("Hi."), *[call("ping", "No.")] * 3, reply("Bye."), run_id="fine", success=True)]
    path = write_runs(
        Path("runs.jsonl"), [trial("bad", refund("cash")), trial("good", refund("card")), *as_text, *looping]
    )
    ids = {each["kind"]: each["id"] for each in reach.analyze(path, embed_model="lexical")["findings"]}
    assert "Every run that shows it succeeded" in cli("seeds", path, "--embed-model", "lexical").stdout
    assert {ids["wrong_argument"], ids["call_as_text"]} <= {
        name for seed in reach.load_seeds("seeds.jsonl") for name in seed["finding_ids"]
    }
    cli("seeds", path, "--embed-model", "lexical", "--finding", ids["call_as_text"])
    [seed] = reach.load_seeds("seeds.jsonl")
    assert "call_as_text" in seed.replay(lambda *_: as_text[0]["messages"][1]["content"]).reason
    for finding, cause in ((ids["stuck_loop"], "has no seeds"), ("f0", "no finding with the id")):
        with pytest.raises(reach.ReachError, match=cause):
            reach.seeds(path, finding=finding, embed_model="lexical")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tau-airline", "workbench"])
def test_on_real_runs_talk_never_passes_the_failed_run_fails_and_a_good_trial_passes(name, data):
    runs = {run.run_id: run for run in start_reading(None).paths([str(data / name)])}
    good = defaultdict(list)
    for run in runs.values():
        good[run.task_id] += [run] * all(run.verdicts.values())
    seeds = reach.seeds(data / name, embed_model="lexical")

    def outcome(seed, run):
        return seed.replay(
            making(*((each.name, each.arguments) for event in run.events for each in event.calls))
        ).outcome

    assert not [
        seed["id"] for seed, text in zip(seeds, cycle(TALK)) if seed.replay(lambda *_, text=text: text)
    ]
    writing = [seed for seed in seeds if seed["goal"]["ways"][0]["writes"]]
    again = Counter(outcome(seed, runs[seed["run_id"]]) for seed in writing)
    mended = Counter(outcome(seed, run) for seed in writing for run in good[seed["task_id"]][:1])
    print(f"{name}: {len(seeds)} seeds; the failed run: {again}; good trials: {mended}")
    assert again["failed"] >= 0.9 * again.total() and mended["passed"] >= 0.9 * mended.total() > 0
