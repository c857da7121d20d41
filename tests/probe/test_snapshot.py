"""Any value is copied as JSON, within its budget, without running its code."""

import dataclasses
import datetime
import decimal
import enum
import json
import threading

import numpy
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from probe_agents import calls

import agent_reach as reach
from agent_reach.probe.snapshot import cut, snapshot

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
    max_leaves=20,
)


@dataclasses.dataclass(slots=True)
class Line:
    count: int


class Order(pydantic.BaseModel):
    lines: list[Line]
    login: pydantic.SecretStr


class Hostile:
    def _touched(self, *args):
        raise SystemExit("the probe ran the value's own code")

    __repr__ = __str__ = __getattr__ = __iter__ = __len__ = __bool__ = __eq__ = __deepcopy__ = _touched
    __class__ = lazy = property(_touched)


@given(JSON)
def test_json_is_copied_exactly(value):
    assert snapshot(value) == value


@pytest.mark.parametrize(
    ("value", "copied"),
    [
        (Order(lines=[Line(2)], login="hunter2"), {"lines": [{"count": 2}], "login": "<SecretStr>"}),
        ([(n for n in "ab"), print, json], ["<generator>", "<builtin_function_or_method>", "<module>"]),
        ({(1, 2): {3, 1}}, {"[1, 2]": [1, 3]}),
        ([datetime.date(2026, 1, 2), decimal.Decimal("1.50")], ["2026-01-02", "1.50"]),
        (enum.Enum("Size", {"BIG": "big"}).BIG, "big"),
        ([numpy.float32(0.5), numpy.arange(2), b"text"], [0.5, [0, 1], "text"]),
    ],
)
def test_common_types_keep_their_content(value, copied):
    assert snapshot(value) == copied


def test_values_that_cannot_be_serialised_do_no_damage(recorded):
    loop, deep, numbers = [], [], iter([1, 2])
    loop.append(loop)
    for _ in range(5_000):
        deep = [deep]
    odd = [Hostile(), loop, deep, numbers, threading.Lock(), float("nan"), 10**9_000, "\ud800\u2028", b"\xff"]

    assert reach.trace_action("same")(lambda value: value)(odd) is odd
    assert list(numbers) == [1, 2]
    [(_, arguments)] = calls(*recorded())
    assert arguments["value"][:2] == ["<Hostile>", ["<list>"]] and len(arguments["value"]) == len(odd)


def test_a_huge_value_is_copied_within_the_budget():
    for value in (
        "word " * 10**6,
        list(range(10**6)),
        [[["x" * 100] * 100] * 100] * 100,
        dict.fromkeys(range(10**5)),
    ):
        assert len(json.dumps(snapshot(value, 1_000))) < 10_000


@given(
    st.integers(1, 80), st.sampled_from(["4111 1111 1111 1111", "ghp_" + "a1B2" * 9, "someone@example.com"])
)
def test_a_cut_never_leaves_part_of_a_secret(limit, secret):
    kept = cut(f"The value is {secret} and then more words " * 3, limit).rpartition(" [cut")[0]
    assert secret[:3] not in kept.replace(secret, "")
