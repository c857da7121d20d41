"""A value is hidden for the name beside it, in any syntax, and what only looks like a secret is spared."""

import json

import pytest
from redaction_cases import HIDE, KEEP, NUMBERS

from agent_reach.redaction.redactor import PLACEHOLDER, Redactor

redactor = Redactor(key=b"test")
SETTINGS = {
    "alone": lambda text: text,
    "among lines": lambda text: f"Here it is:\n{text}\nThat is all.",
    "in JSON": lambda text: json.dumps({"output": f"start\n{text}\nend"}),
}


@pytest.mark.parametrize("around", HIDE)
def test_a_value_is_hidden_for_the_name_beside_it(around):
    for secret in ("Zq7Lx9Kw2Vb8", "hunter2", "marlinfin", "90817263", "xKqpLmztRw", "s3cr3t-Va_lue.9"):
        for name, setting in SETTINGS.items():
            hidden = redactor.text(setting(around.replace("{secret}", secret)))
            assert secret[:5] not in hidden and secret[-5:] not in hidden, name
            assert redactor.text(hidden) == hidden
            if name == "in JSON":
                assert json.loads(hidden)["output"].endswith("\nend")


@pytest.mark.parametrize(
    "secret", ["p@ss(w0rd", "a1;b2,c3&d4", "$uper5ecret", "Summer(2024)", "x[1]y<2>z", "it's9me"]
)
@pytest.mark.parametrize("around", ["DB_PASSWORD={}", "password: {}", "**Password:** {}", 'pw = "{}"'])
def test_punctuation_does_not_end_a_password(around, secret):
    assert PLACEHOLDER.sub("{}", redactor.text(around.format(secret))) == around


@pytest.mark.parametrize(
    "around",
    [
        "login bob password {}",
        "token: {}",
        "### Password\n{}",
        "password:\n  {}\n",
        '{{"token": "{}"}}',
        "API_KEY_OPENAI={}",
        "key: {}",
        "the token is {}.",
    ],
)
def test_under_a_doubtful_name_or_link_a_random_value_is_hidden(around):
    assert PLACEHOLDER.sub("{}", redactor.text(around.format("Zq7Lx9Kw2Vb8Rt4Y"))) == around.format("{}")


@pytest.mark.parametrize("text", KEEP)
def test_what_only_looks_like_a_secret_is_spared(text):
    for setting in SETTINGS.values():
        assert redactor.text(setting(text)) == setting(text) or not text.isascii()
    assert redactor.text(text) == text


@pytest.mark.parametrize("text", NUMBERS)
def test_a_phone_or_card_number_is_hidden_unless_it_is_named_as_another_id(text):
    assert not any(digits in redactor.text(text) for digits in ("5678", "1111"))


@pytest.mark.parametrize(
    "value",
    [
        {"DB_PASS": "marlinfin"},
        {"passwordConfirmation": "marlinfin"},
        {"user": "bob", "pass": "marlinfin"},
        {"env": [{"value": "marlinfin", "name": "DB_PASSWORD"}]},
        {"selector": "#password", "text": "marlinfin"},
        {"argv": ["psql", "--password", "marlinfin"]},
        {"headers": [["X-Api-Key", "marlinfin9"]]},
        {"登录密码": "marlinfin"},
        {"caller_id": "13812345678", "contact": 13812345678},
    ],
)
def test_fields_are_hidden_by_the_same_names(value):
    hidden = redactor.value(value)
    assert "marlinfin" not in str(hidden) and "5678" not in str(hidden)
    assert redactor.value(hidden) == hidden


@pytest.mark.parametrize(
    "value",
    [
        {"token": "USDC", "amount": 5, "pwd": "/home/app", "key": "PROJ-123", "pass": 1},
        {"order_id": "4111111111111111", "runId": 13012345678, "order_ids": ["13812345678", 13912345678]},
        {"name": "order_id", "value": "13812345678"},
        {"required": ["password", "email"], "FAIL_TO_PASS": ["test_a1"], "password_length": 12},
    ],
)
def test_fields_that_hold_no_secret_are_spared(value):
    assert redactor.value(value) == value


def test_a_pattern_of_your_own_wins_over_the_name_of_an_id():
    assert Redactor([r"\d{11}"], b"test").value({"order_id": "13812345678"}) != {"order_id": "13812345678"}


def test_an_address_is_the_same_however_it_is_spelled():
    assert len(set(redactor.text("ada@example.com Ada@Example.COM ada%40example.com").split())) == 1
