import json
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.scheduler import ModelError, load_model

EXAMPLE = Path(__file__).parents[2] / "examples" / "change_order.toml"
TEXT = EXAMPLE.read_text(encoding="utf-8")


def test_the_command_prints_the_plan_or_the_change_and_its_rescue(cli):
    assert "Reachable in 4 steps: verify_user > load_order" in cli("reachable", EXAMPLE, "--require").stdout
    printed = cli("reachable", EXAMPLE, "--fail-rate", "load_order=1", "--require", status=1).stdout
    assert "restore load_order" in printed and "With cache-agent: verify_user > look_up_cache" in printed


def test_the_command_takes_another_start_and_writes_json(cli):
    answer = json.loads(cli("reachable", EXAMPLE, "--set", "order_loaded=true", "--json", "-").stdout)
    assert answer["cheapest"]["actions"] == ["update_address", "reopen_order"]
    assert "no action 'load'" in cli("reachable", EXAMPLE, "--fail-rate", "load=1", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [TEXT, json.dumps(tomllib.loads(TEXT), indent=1)], ids=["toml", "json"])
def test_a_file_as_windows_saves_it_gives_the_same_answer(cli, text, encoding):
    Path("model").write_text(text, encoding=encoding, newline="\r\n")
    assert cli("reachable", "model").stdout == cli("reachable", EXAMPLE).stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("format_version = 1", "format_version = 2\nnew = 1"), "newer than this release"),
        (TEXT.replace("fail_rate = 0.02", "failrate = 0.02"), "Did you mean `fail_rate`"),
        (TEXT.replace("cost = 2", 'cost = "2"'), "`load_order`: cost is a number"),
        (TEXT.replace("effect = { verified = true }", "effect = { user.verified = true }"), "needs quotes"),
        (TEXT.replace("[goal]", "[goal"), "not valid TOML.*line 10"),
        ('{"goal": {"a": 1}, "goal": {}}', "`goal` is given twice"),
        ("", "has no `goal`"),
        ('{"helpers": {"h": {"b": {"outcomes": [{"wait": 1}]}}}}', r"`helpers.h.b.outcomes\[0\].wait`"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_told_its_fault(text, cause):
    Path("model").write_text(text, encoding="utf-8")
    with pytest.raises(ModelError, match=f"model: .*{cause}"):
        load_model("model")


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from("xy"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["x", "not", "min", "weight", "effect"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.sampled_from(["precondition", "effect", "outcomes", "cost", "irreversible"]), values, values)
def test_any_file_is_answered_or_refused_clearly(key, value, wanted):
    action = {"effect": {"x": "y"}} if key != "outcomes" else {}
    for given_value in (value, {"x": value}):
        Path("model").write_text(
            json.dumps({"goal": {"x": wanted}, "actions": {"a": action | {key: given_value}}})
        )
        with suppress(ModelError):
            assert load_model("model").graph().is_reachable({}).reason
