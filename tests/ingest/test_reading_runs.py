import gzip
import json
from pathlib import Path

import pytest
from chats import call, chat, reply, user, write_runs

from agent_reach.errors import InputError
from agent_reach.ingest.reading import start_reading
from agent_reach.model import Label

RUNS = [
    chat(user("订单在哪里？"), call("find", "café"), reply("Here."), run_id=name, success=True)
    for name in "ab"
]
PLAIN = "".join(json.dumps(run, ensure_ascii=False) + "\n" for run in RUNS)


def read(content, name="runs", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    reading = start_reading(**options)
    return list(reading.paths([name])), reading.rejections


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        PLAIN.encode("gb18030"),
        PLAIN.replace("\n", "\r\n\r\n"),
        PLAIN.replace("\n", "\r"),
        gzip.compress(PLAIN.encode()),
        gzip.compress(PLAIN.encode("utf-16")),
        json.dumps(RUNS, indent=2),
        f"# Exported runs\n```json\n{PLAIN}```",
        "".join("\ufeff" + line for line in PLAIN.splitlines(keepends=True)),
    ],
    ids=range(11),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert read(saved) == read(PLAIN)


def test_a_western_file_and_a_damaged_byte_leave_the_text_whole():
    western = json.dumps(chat(user("Déjà payé – 5 €"), run_id="a"), ensure_ascii=False)
    assert read(western.encode("cp1252")) == read(western)
    assert read(PLAIN.encode() + b"torn \xe8\xae\n" + western.encode())[0] == read(PLAIN + western)[0]


def test_odd_values_load():
    text = '{"messages": [{"role": "user", "content": "a\\u0000\\ud800b\x00"}, {"role": "assistant"}],'
    text += ' "reward": NaN, "x": Infinity}\n'
    (odd, empty), rejections = read(text + '{"messages": []}')
    assert odd.events[0].content == "a\x00\ufffdb\x00"
    assert (odd.verdicts, odd.metadata, empty.events, rejections) == ({}, {"x": None}, (), [])


def test_a_bad_record_is_reported_with_its_line_and_set_aside_redacted():
    first, second = PLAIN.splitlines()
    runs, rejections = read(
        "\n".join(
            [first, '{"note": "ada@example.com"}', second, '{"messages": [{"content": "ada@example.com']
        )
    )
    assert [run.run_id for run in runs] == ["a", "b"]
    assert [(each.file, each.line) for each in rejections] == [("runs", 2), ("runs", 4)]
    assert "cut off" in rejections[1].cause
    assert all("[redacted-email:" in each.record and "ada@" not in each.record for each in rejections)


def test_a_cut_off_gzip_file_keeps_what_came_before():
    text = "".join(json.dumps(chat(user(str(number**9)), run_id=number)) + "\n" for number in range(400))
    packed = gzip.compress(text.encode())
    runs, rejections = read(packed[: len(packed) // 2])
    assert 100 < len(runs) < 400
    assert "cut off or damaged" in rejections[-1].cause


@pytest.mark.parametrize("as_block", [True, False])
def test_a_large_inline_image_becomes_a_digest_and_its_text_survives(as_block):
    url = "data:image/png;base64," + "QUJD" * 2_500_000
    blocks = [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": url}}]
    (run,), _ = read(json.dumps(chat(user(blocks if as_block else f"What is this? {url}"))))
    assert run.events[0].content.startswith("What is this?")
    assert "[image sha256:" in run.events[0].content and len(run.events[0].content) < 60


def test_deep_nesting_is_refused_with_the_limit():
    _, (rejection,) = read('{"messages": [], "metadata": ' + '{"a":' * 150 + "1" + "}" * 151)
    assert "more than 100 levels" in rejection.cause


def test_files_without_runs_are_skipped_in_a_folder(tmp_path):
    write_runs(tmp_path / "runs.jsonl", RUNS)
    for name, content in {
        "results.json": '{"resolved": 3}',
        "none.json": "[]",
        "empty": "",
        "LICENSE": "MIT",
    }.items():
        (tmp_path / name).write_text(content)
    reading = start_reading()
    assert len(list(reading.paths([tmp_path, tmp_path / "runs.jsonl"]))) == 2
    assert reading.rejections == []


def test_identical_records_without_ids_are_two_runs_with_lasting_ids():
    text = json.dumps(chat(user("Hi"))) + "\n"
    ids = [run.run_id for run in read(text * 2)[0]]
    assert len(set(ids)) == 2
    assert ids == [run.run_id for run in read(text * 2, "other")[0]]


def test_a_bare_array_of_messages_is_one_run():
    (run,), _ = read(json.dumps([user("Hi"), reply("Hello")]))
    assert [event.role for event in run.events] == ["user", "assistant"]


def test_a_check_sees_the_run_unredacted_and_its_faults_cost_no_run(caplog):
    def check(run):
        return {"a": run["messages"][0]["content"] == "ada@example.com", "b": None}[run["run_id"]]

    text = "\n".join(json.dumps(chat(user("ada@example.com"), run_id=name)) for name in "abc")
    assert [run.verdicts for run in read(text, check=check)[0]] == [{"check": True}, {}, {}]
    assert "no verdict for run c: KeyError" in caplog.text


@pytest.mark.parametrize(
    "saved",
    [
        "run_id,success\n7,true\n订单,false\nblank,\n",
        "\ufeffRun ID;Success;Note\r\n7;TRUE;a,b\r\n\r\n订单;FALSE;\r\n;;\r\n",
        "Results\n\nsuccess\trun_id\n1.0\t7\n0\t订单\n",
        "sep=;\nrun_id;success\n 7 ; yes\n订单;否\n订单;是\n",
        '{"run_id": 7, "success": true}\n{"run_id": "订单", "success": 0}',
        '[{"run_id": 7.0, "success": "pass"}, {"run_id": "订单", "success": false}]',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_labels_are_read_as_people_save_them(saved, encoding):
    Path("labels").write_bytes(saved.encode(encoding))
    reading = start_reading()
    assert (reading.labels("labels"), reading.rejections) == ([Label("7", True), Label("订单", False)], [])


def test_a_doubtful_label_is_rejected_and_not_guessed():
    Path("labels").write_text("run_id,success\na,0.5\nb,true\n")
    reading = start_reading()
    assert reading.labels("labels") == [Label("b", True)]
    assert [(each.line, "'0.5'" in each.cause) for each in reading.rejections] == [(2, True)]
    Path("labels").write_text("id,ok\na,true\n")
    with pytest.raises(InputError, match="no header with the columns"):
        reading.labels("labels")
