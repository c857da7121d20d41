from pathlib import Path

import pandas as pd
from chats import call, chat, reply, user, write_runs


def exported(cli, *runs, options=()):
    cli("ingest", write_runs(Path("runs.jsonl"), runs), "--embed-model", "lexical")
    assert not cli("export", "--events", "events.csv", *options).stdout
    return pd.read_csv("events.csv", parse_dates=["time:timestamp"])


def test_each_decision_is_a_row_and_time_keeps_them_in_order(cli):
    timed = chat(user("Hi"), reply("A", time=1_700_000_009), reply("B", time=1_700_000_009), run_id="订单")
    untimed = chat(
        call("find", "Error: no order"), reply("Sorry"), run_id="b", started_at=1_700_000_000, success=False
    )
    log = exported(cli, timed, untimed).sort_values("time:timestamp")
    assert list(log["case:concept:name"]) == ["b", "b", "订单", "订单"]
    assert list(log["concept:name"]) == ["find", "reply", "reply", "reply"]
    assert list(log["time_recorded"]) == [False, False, True, False] and log["time:timestamp"].is_unique
    assert log.iloc[0][["status", "error", "case:verdict"]].tolist() == ["error", "no order", "failure"]
    assert Path("events.csv").read_bytes().startswith(b"\xef\xbb\xbfcase:")


def test_formulas_stay_text(cli):
    log = exported(cli, chat(call("=cmd()"), run_id="@SUM(A1)", task_id=" +1", version="-v"))
    cells = log.iloc[0][["case:concept:name", "concept:name", "case:task_id", "case:version"]]
    assert cells.tolist() == ["'@SUM(A1)", "'=cmd()", "' +1", "'-v"]


def test_one_id_in_two_versions_is_two_cases_and_filters_apply(cli):
    runs = [chat(reply("Hi"), run_id="a", version=version) for version in ("v1", "v2")]
    assert sorted(exported(cli, *runs)["case:concept:name"]) == ["a (v1)", "a (v2)"]
    assert list(exported(cli, *runs, options=["--version", "v2"])["case:version"]) == ["v2"]
