import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.ingest import json_stream
from agent_reach.ingest.json_stream import read_records

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)
records = st.lists(st.dictionaries(st.text(max_size=4), values, min_size=1, max_size=3), max_size=6)
LAYOUTS = [
    lambda rows: "\n".join(map(json.dumps, rows)),
    lambda rows: "\n\n".join(json.dumps(row, ensure_ascii=False) for row in rows) + "\n",
    lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
    json.dumps,
    lambda rows: json.dumps(rows, indent=2),
]


def read(text, **options):
    return list(read_records(io.StringIO(text), **options))


@given(records, st.sampled_from(LAYOUTS))
def test_every_layout_gives_the_same_records(rows, layout):
    assert [record.value for record in read(layout(rows))] == rows


@given(records.filter(bool), st.data())
def test_a_line_cut_anywhere_costs_only_that_line(rows, data):
    lines = [json.dumps(row) for row in rows]
    at = data.draw(st.integers(0, len(lines) - 1))
    lines[at] = lines[at][: data.draw(st.integers(2, len(lines[at]) - 1))]
    found = read("\n".join(lines))
    assert [record.value for record in found if not record.cause] == rows[:at] + rows[at + 1 :]
    assert [record.line for record in found if record.cause] == [at + 1]


@given(st.text(st.sampled_from('{}[]",:\\ \n1ae'), max_size=40))
def test_any_text_is_read_to_its_end(text):
    assert all(1 <= record.line <= text.count("\n") + 1 for record in read(text))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_records_may_straddle_the_chunks(layout, monkeypatch):
    monkeypatch.setattr(json_stream, "_CHUNK", 64)
    rows = [{"n": number, "text": "é\\" * number * 97} for number in range(60)]
    assert [record.value for record in read(layout(rows))] == rows


def test_a_broken_element_of_an_array_costs_only_itself():
    found = read('[\n{"a": 1},\n{"a": oops, "b": ["]"]},\n{"a": 3}\n]')
    assert [(record.line, bool(record.cause)) for record in found] == [(2, False), (3, True), (4, False)]


def test_limits_refuse_one_record_and_the_rest_load():
    text = "\n".join(['{"a": ' + "[" * 100_000, json.dumps({"a": "x" * 3_000_000}), '{"a": 1}'])
    deep, large, fine = read(text, limit=2**20)
    assert "nested more than 100" in deep.cause
    assert "larger than the limit of 1 MB" in large.cause
    assert (fine.line, fine.value) == (3, {"a": 1})


@pytest.mark.parametrize(("text", "cause"), [("x", "not valid JSON"), ('{"a": 1', "cut off")])
def test_only_what_began_as_json_is_called_cut_off(text, cause):
    (record,) = read(text)
    assert cause in record.cause


@given(st.lists(st.integers(0, 40_000), max_size=4), st.sampled_from(["\n", ""]))
def test_a_long_line_is_read_or_refused_and_costs_its_neighbours_nothing(sizes, ending):
    rows = [{"text": "x" * size} for size in sizes]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", 100)
        patch.setattr(json_stream, "_LONG", 1_000)
        found = read("\n".join(map(json.dumps, rows)) + ending, limit=20_000)
    assert [(record.line, record.value, "larger than" in (record.cause or "")) for record in found] == [
        (line, row, False) if len(json.dumps(row)) <= 20_000 else (line, "", True)
        for line, row in enumerate(rows, 1)
    ]
