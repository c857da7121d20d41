"""What cannot be read as it was meant is named, with its line."""

import json
from pathlib import Path

import openpyxl
import pytest
from chats import call, chat, reply, user
from reading import events_of, read, runs_in, save

import agent_reach as reach
from agent_reach.errors import InputError
from agent_reach.ingest.reading import start_reading

CRITIC = {"role": "critic", "content": "Too slow."}


def test_one_warning_names_and_counts_all_that_was_not_understood():
    runs, reading = read(save("runs", *[chat(CRITIC, reply([{"type": "hologram"}], mood="glad"))] * 3))
    [notice] = reading.notices
    assert len(runs) == 3
    assert all(f"the {what} (3)" in notice for what in ("role 'critic'", "block 'hologram'", "key 'mood'"))


def test_the_report_shows_it_as_text():
    page = reach.analyze(save("runs", chat({"role": "<b>critic"}, reply("Hi"))), embed_model="lexical").html()
    assert 'href="#warnings"' in page and "the role &#39;&lt;b&gt;critic&#39; (1)" in page


def test_spans_are_counted_too_each_time_they_are_read():
    attributes = {"gen_ai.output.messages": json.dumps([reply([{"type": "hologram"}])])}
    path = save("spans", {"trace_id": "a" * 32, "span_id": "b" * 16, "attributes": attributes})
    assert all("block 'hologram'" in read(path)[1].notices[0] for _ in range(2))


def test_a_file_with_no_decision_because_of_its_roles_is_an_error_that_says_so(cli):
    result = cli("analyze", save("runs", chat(user("Hi"), {"type": "oracle", "says": "Hello"})), status=2)
    assert "no decision" in result.stderr and "'oracle'" in result.stderr


def test_a_run_that_ended_before_its_first_decision_loads():
    assert len(events_of(save("runs", chat(user("Hi"))))) == 1


def test_a_file_of_another_kind_is_described():
    assert "the keys turns, speaker" in read(save("runs", {"turns": [], "speaker": "a"}))[1].notices[0]


def verdicts(*rewards):
    runs, reading = read(save("runs", *(chat(user("Hi"), reward=reward) for reward in rewards)))
    return [run.verdicts.get("recorded") for run in runs], reading


def test_a_reward_may_be_a_word():
    found, reading = verdicts("pass", "FAIL", "1", "0,5", "", "great")
    assert found == [True, False, True, False, None]
    assert [(each.line, "`reward`" in each.cause) for each in reading.rejections] == [(6, True)]


def test_rewards_on_another_scale_give_no_verdicts_and_say_so():
    found, reading = verdicts(1, 1, 4, 5)
    assert found == [None] * 4 and reading.notices[0].startswith("runs:3: `reward` is 4")
    assert runs_in("runs")[0].metadata == {"reward": 1}


def labels(content):
    Path("labels").write_text(content) if isinstance(content, str) else content.save("labels")
    reading = start_reading()
    found = {label.run_id: label.success for label in reading.labels("labels")}
    return found, [(each.line, each.cause) for each in reading.rejections]


@pytest.mark.parametrize("last", ["fine", '"fine"', 'of 5"'])
def test_an_unclosed_quote_costs_only_its_own_line(last):
    found, rejected = labels(f'run_id,success,note\na,1,"slow\nb,0,\nc,1,{last}\n')
    assert found == {"b": False, "c": True} and rejected == [
        (2, "not valid CSV: a quote is opened on this line and not closed")
    ]


def test_a_quoted_note_may_run_over_several_lines():
    assert labels('run_id,success,note\na,1,"slow,\nbut right"\n"b" ,0,\n') == ({"a": True, "b": False}, [])


def test_a_row_with_more_cells_than_the_header_is_named():
    found, [(line, cause)] = labels("run_id,success\na,1,,\nb,1,0\n")
    assert (found, line) == ({"a": True}, 3) and "3 cells" in cause


def test_labels_as_json_lines_may_be_in_a_fence_or_under_a_comment():
    assert labels('// Checked\n```json\n{"run_id": "a", "success": true}\n```\n') == ({"a": True}, [])


def test_labels_may_be_a_workbook():
    book = openpyxl.Workbook()
    book.active.append(["About these labels"])
    sheet = book.create_sheet()
    for row in (
        ["Checked in March"],
        [],
        ["Run ID", "Success"],
        [7, True],
        [8.0, 0],
        ["订单", "否"],
        ["c", None],
        ["d", "eh"],
    ):
        sheet.append(row)
    found, [(line, _)] = labels(book)
    assert (found, line) == ({"7": True, "8": False, "订单": False}, 8)
    Path("labels").write_bytes(Path("labels").read_bytes()[:900])
    with pytest.raises(InputError, match="labels: this spreadsheet is cut off"):
        start_reading().labels("labels")


def test_escaped_characters_in_a_result_are_kept_as_characters():
    result = {"note": "已发货，请查收。Größe – ありがとう", "quote": '"\n'}
    kept = events_of(save("runs", chat(call("find", json.dumps(result)))))[-1].content
    assert kept == json.dumps(result, ensure_ascii=False)


def test_labels_that_match_no_run_are_named_and_kept(cli):
    Path("labels.csv").write_text("run_id,success,version\nlate,0,\na,1,v9\n")
    options = ("--embed-model", "lexical")
    warnings = cli(
        "ingest", save("runs", chat(user("Hi"), run_id="a")), "--labels", "labels.csv", *options
    ).stderr
    assert "match no run, such as 'late' (labels.csv:2)" in warnings
    assert "'a' (labels.csv:3), which names 'v9' where the run has none" in warnings
    cli(
        "analyze", save("runs", chat(user("Hi"), run_id="late")), "--db", "agent-reach.db", "--json", "s.json"
    )
    assert json.loads(Path("s.json").read_text())["verdicts"]["failure"] == 1
