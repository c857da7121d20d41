import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from runtime_parts import ANN, Spy, agreeing, read, scripted, write

import agent_reach as reach
from agent_reach.runtime import Failure, Monitor, Step, StepError
from agent_reach.runtime import recoveries as recoveries_module
from agent_reach.runtime.contracts import fit

WRITTEN = {"type": "string", "format": "%Y-%m-%d %H:%M:%S"}
SECONDS = {"type": "integer", "format": "unix-seconds"}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(recoveries_module, "_FIRST_PAUSE", 0)


@pytest.mark.parametrize(
    ("value", "schema", "source", "expected"),
    [
        (1_769_850_000, WRITTEN, None, "2026-01-31 09:00:00"),
        ("1769850000000", WRITTEN, None, "2026-01-31 09:00:00"),
        ("2026-01-31T10:00:00+01:00", WRITTEN, None, "2026-01-31 09:00:00"),
        (1_769_850_000, WRITTEN | {"timezone": "Asia/Shanghai"}, SECONDS, "2026-01-31 17:00:00"),
        ("2026-01-31 17:00:00", SECONDS, WRITTEN | {"timezone": "Asia/Shanghai"}, 1_769_850_000),
        ("2026-01-31", {"format": "%d/%m/%Y", "timezone": "America/Lima"}, {"format": "date"}, "31/01/2026"),
        (1_769_850_000, {"format": "date-time"}, None, "2026-01-31T09:00:00+00:00"),
        ("12", {"type": "integer"}, None, 12),
        (12, {"type": "string"}, None, "12"),
        ("7", {"anyOf": [{"type": "integer"}, {"type": "string"}]}, None, "7"),
        (None, {"type": ["string", "null"], "format": "date"}, None, None),
        (
            [{"at": 1_769_850_000}],
            {"items": {"properties": {"at": {"format": "date"}}}},
            None,
            [{"at": "2026-01-31"}],
        ),
    ],
)
def test_values_are_converted_in_code(value, schema, source, expected):
    assert fit(value, schema, source) == expected


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (20_260_131, WRITTEN),
        ("tomorrow", WRITTEN),
        (True, {"type": "integer"}),
        (1.5, {"type": "integer"}),
        ("NaN", {"type": "number"}),
        ("c", {"enum": ["a", "b"]}),
        (0, {"minimum": 1}),
        ("abc", {"maxLength": 2}),
        ({"b": 1}, {"additionalProperties": False}),
        ({"b": 1}, {"required": ["a"]}),
        (["1", 1], {"items": {"type": "integer"}, "uniqueItems": True}),
        (7, {"allOf": [{"multipleOf": 5}]}),
    ],
)
def test_what_would_lose_meaning_is_refused(value, schema):
    with pytest.raises(ValueError, match="must"):
        fit(value, schema)


@given(st.integers(0, 4_000_000_000))
def test_a_declared_timestamp_survives_the_round_trip(seconds):
    assert fit(fit(seconds, WRITTEN, SECONDS), SECONDS, WRITTEN) == seconds


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(),
        st.lists,
    ),
    st.sampled_from(
        [WRITTEN, SECONDS, {"type": "number", "minimum": 0}, {"type": "array", "items": {"type": "string"}}]
    ),
)
def test_a_value_is_refused_or_fitted_for_good(value, schema):
    try:
        fitted = fit(value, schema)
    except ValueError:
        return
    assert fit(fitted, schema, schema) == fitted


def test_a_read_is_retried_and_then_gives_way_to_an_equivalent():
    down = Spy(ConnectionError("connection refused"))
    executor = agreeing(read("rates", down, equivalents=["mirror"]), read("mirror", Spy("1.08")))
    assert str(executor.call("rates", "{}", ANN)) == "1.08"
    assert len(down.calls) == 3


def test_the_model_chooses_among_the_recoveries_on_offer():
    down, model = Spy("Error: service unavailable"), scripted(choice=2)
    assert (
        agreeing(read("rates", down, equivalents=["mirror"]), read("mirror"), model=model)
        .call("rates", {}, ANN)
        .result
    )
    assert list(model.asked[0]["options"].values()) == ["retry", "equivalent", "hand_off"]
    assert len(down.calls) == 1


def test_an_error_that_names_a_time_format_is_repaired_without_a_model():
    events = Spy("错误：since 格式错误，应为 YYYY-MM-DD HH:MM:SS", "ok")
    agreeing(read("events", events, {"since": "string"})).call("events", {"since": 1_769_850_000}, ANN)
    assert events.calls[-1] == {"since": "2026-01-31 09:00:00"}


def test_the_user_is_asked_once_for_what_is_missing():
    track, questions = Spy(), []
    tools = read("find", None, {"order_id": "string"}), read("track", track, {"order_id": "string"})
    executor = agreeing(*tools, ask=lambda question, request: questions.append(question) or "A1")
    assert executor.run([Step("find"), Step("track")], ANN).failure is None
    assert track.calls == [{"order_id": "A1"}] and len(questions) == 1


@pytest.mark.parametrize("stored", [None, False])
def test_a_write_that_timed_out_goes_to_a_person(stored):
    release, calls, voucher = threading.Event(), [], Spy()
    check = None if stored is None else lambda: stored
    slow = write(
        "refund", lambda: calls.append(release.wait(60)), timeout=0.05, equivalents=["voucher"], stored=check
    )
    outcome = agreeing(slow, write("voucher", voucher)).run([Step("refund")], ANN)
    release.set()
    assert outcome.failure.kind == "timeout" and outcome.failure.may_have_happened
    assert outcome.ticket.todo.startswith("First check whether")
    assert voucher.calls == []


@pytest.mark.parametrize(
    "answer", [ConnectionError("connection reset"), ValueError("invalid value"), "Error: oops"]
)
def test_a_write_whose_failure_proves_nothing_is_not_repeated(answer):
    refund = Spy(answer, "ok")
    table = {kind: ["retry", "hand_off"] for kind in ("unavailable", "bad_arguments", "refused")}
    outcome = agreeing(write("refund", refund), recoveries=table).call("refund", {}, ANN)
    assert len(refund.calls) == 1
    assert outcome.ticket and "may have happened" in str(outcome)


def test_a_write_in_doubt_counts_if_it_is_stored():
    refund = Spy(TimeoutError())
    assert agreeing(write("refund", refund, stored=lambda: True)).call("refund", {}, ANN).success is True
    assert len(refund.calls) == 1


@pytest.mark.parametrize(
    "tool",
    [
        lambda: write("save", Spy(TimeoutError(), "ok"), idempotent=True),
        lambda: write("save", Spy(StepError(Failure("unavailable", "Closed for the night.")), "ok")),
    ],
)
def test_a_write_that_is_safe_to_repeat_is_confirmed_again(tool):
    executor = agreeing(tool())
    assert executor.call("save", {}, ANN).result == "ok"
    assert len(executor.shown) == 2


def test_doubt_outlasts_a_declined_retry():
    answers = iter([True, False])
    executor = agreeing(write("save", Spy(TimeoutError()), idempotent=True), confirm=lambda *_: next(answers))
    outcome = executor.call("save", {}, ANN)
    assert outcome.failure.may_have_happened and outcome.ticket


def test_only_declared_outputs_pass_on_and_a_changed_result_is_caught():
    second = Spy()
    first = read("first", Spy({"id": 7, "note": "x"}, {"key": 7}), outputs={"id": {"type": "integer"}})
    executor = agreeing(first, read("second", second, {"id": "string"}))
    assert executor.run([Step("first"), Step("second")], ANN).data == {"id": 7}
    assert executor.run([Step("first"), Step("second")], ANN).failure.kind == "changed_schema"
    assert second.calls == [{"id": "7"}]


def test_an_async_tool_is_awaited():
    async def hello():
        return "hi"

    assert agreeing(read("hello", hello)).call("hello", {}, ANN).result == "hi"


def test_a_ticket_says_what_was_done_why_it_stopped_and_what_to_do():
    delivered = []
    pay = reach.trace_action("pay", sensitive=["pin"])(lambda pin: "Error: permission denied")
    executor = agreeing(
        read("find", None, {"email": "string"}),
        write("pay", pay, {"pin": "string"}),
        on_ticket=delivered.append,
    )
    ticket = executor.run(
        [Step("find", {"email": "ann@example.com"}), Step("pay", {"pin": "tulip"})], ANN
    ).ticket
    assert delivered == [ticket]
    assert (ticket.done, ticket.why, ticket.layer) == (
        ('find(email="ann@example.com")',),
        "permission denied",
        "permission",
    )
    assert 'pay(pin="tulip")' in ticket.todo
    [kept] = executor.registry.tickets()
    assert kept.id == ticket.id and "ann@" not in str(kept) and "tulip" not in str(kept)


def test_in_ones_own_loop_effects_carry_over_and_the_model_can_hand_off():
    executor = agreeing(
        read("verify", effects={"verified": True}), read("show", preconditions={"verified": True})
    )
    early = executor.call("show", {}, ANN)
    assert (early.failure.kind, early.ticket) == ("precondition", None)
    shown = executor.call("show", {}, ANN, after=executor.call("verify", {}, ANN))
    ticket = executor.call(
        "hand_off_to_human", {"why": "She is upset.", "todo": "Ring her."}, ANN, after=shown
    ).ticket
    assert (ticket.done, ticket.why, ticket.todo) == (("verify()", "show()"), "She is upset.", "Ring her.")
    with pytest.raises(reach.ReachError, match="another user"):
        executor.call("show", {}, replace(ANN, user="bob"), after=shown)


@pytest.mark.parametrize(
    ("tool", "arguments", "kind"),
    [
        ("nope", {}, "missing_tool"),
        ("look", "{broken", "bad_arguments"),
        ("look", {"extra": 1}, "bad_arguments"),
    ],
)
def test_a_models_mistake_comes_back_as_an_error_with_its_layer(sessions, tool, arguments, kind):
    with Monitor().run(ANN) as run:
        assert agreeing(read("look")).call(tool, arguments, ANN).failure.kind == kind
        run.set_verdict(False)
    assert sessions.summary()["layers"]["tool"] == 1


def test_each_try_is_recorded_once_and_redacted(sessions):
    answers = iter(["Error: service unavailable", "Sent to ann@example.com"])
    flaky = reach.trace_action("look")(lambda: next(answers))
    with Monitor(version="v2").run(ANN):
        agreeing(read("look", flaky)).call("look", {}, ANN)
    summary = sessions.summary()
    assert summary["tools"]["look"] == {"calls": 2, "errors": 1}
    assert list(summary["reach_by_version"]) == ["v2"]
    assert "ann@" not in str(sessions.runs())


def test_a_tool_can_say_how_its_errors_look(sessions):
    payment = read("payment", Spy({"status": "failed"}, {"rc": 7}), is_error=lambda result: "rc" in result)
    executor = agreeing(payment)
    with Monitor().run(ANN):
        assert executor.call("payment", {}, ANN).result == {"status": "failed"}
        assert executor.call("payment", {}, ANN).failure.reason == '{"rc": 7}'
    assert sessions.summary()["tools"]["payment"] == {"calls": 2, "errors": 1}


@pytest.mark.parametrize("secret", ["4111 1111 1111 1111", "ann.smith@example.com"])
def test_a_long_error_is_not_cut_inside_a_secret(secret):
    assert Failure("crashed", f"{'错' * 488}{secret} and more").reason == "错" * 488
