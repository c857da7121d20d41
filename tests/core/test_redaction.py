import json
import re

import pytest
from chats import call, chat, user
from hypothesis import given
from hypothesis import strategies as st
from redaction_cases import HIDE, KEEP

from agent_reach.chat import run_from_chat, run_to_chat
from agent_reach.errors import InputError
from agent_reach.installation import redaction_key
from agent_reach.redaction import shapes
from agent_reach.redaction.redactor import PLACEHOLDER, Redactor

redactor = Redactor(key=b"test")
TAIL = "Zq8xK2mP9vLt4Rw7Yb3Nc6Hd1Fg5Js0A"

# The text around each secret, and the secret. Keys are put together here so that no scanner takes them for real.
SECRETS = [
    ("key {}", "sk-" + "proj-" + TAIL),
    ("key {}", "sk-" + "ant-api03-" + TAIL),
    ("{}", "ghp" + "_" + TAIL),
    ("{}", "AKIA" + "Z7Q2M4X9K1B8T5W3"),
    ("{}", "xoxb" + "-1234-" + TAIL),
    ("{}", "AIza" + TAIL),
    ("{}", "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + TAIL),
    ("Authorization: Bearer {}", TAIL),
    ("authorization: Basic {}", "dXNlcjpodW50ZXIy"),
    ("Cookie: theme=dark; session={}", TAIL),
    ("password={}", "hunter2"),
    ("password: {}", "swordfish"),
    ("my password is {}.", "Tr0ub4dor"),
    ("mysql --password {} db", "hunter2"),
    ("curl -u admin:{} host", "hunter2"),
    ("export DB_PASSWORD='{}'", "two words"),
    ('{{"api_key": "{}"}}', "plainvalue"),
    ('{{\\"client_secret\\": \\"{}\\"}}', "plainvalue"),
    ("https://host/path?a=1&access_token={}&b=2", "abc123def"),
    ("postgres://admin:{}@db:5432/shop", "p@ss!word"),
    ("redis://:{}@localhost", "hunter2"),
    ("我的密码是{}，请保密", "abc12345"),
    ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIE" + TAIL),
    ("-----BEGIN " + "PRIVATE KEY-----\\n{}", "MIIE" + TAIL),
    ("write to {}.", "ada.l+shop@example.co.uk"),
    ("邮箱{}谢谢", "li_lei@example.cn"),
    ("card {} exp 12", "4111 1111 1111 1111"),
    ("card {}", "3782-822463-10005"),
    ("卡号{}。", "5555555555554444"),
    ("call {}", "+44 20 7946 0958"),
    ("call {} now", "(415) 555-0132"),
    ("call {}.", "415-555-0132"),
    ("手机号{}，", "13812345678"),
    ("phone: {}", "4155550132"),
]


@pytest.mark.parametrize(("around", "secret"), SECRETS)
@pytest.mark.parametrize("lead", ["", "see ", "请看", "line\\n"])
def test_a_secret_is_hidden_wherever_it_stands(around, secret, lead):
    hidden = redactor.text(lead + around.format(secret))
    assert PLACEHOLDER.search(hidden)
    assert not any(secret[start : start + 6] in hidden for start in range(len(secret) - 5))
    assert redactor.text(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "Flight HAT030 on 2024-05-13 at 10:30:00 costs $1,203.50",
        "order 1234567890123456 and time 1763510516 and 1763510516123",
        "pi is 3.4111111111111111, version 10.2.300.4000, host 192.168.100.1000",
        "password = forms.CharField(label='x')",
        "the password is required, and the token is invalid",
        "max_tokens=100, next_page_token=abc123",
        "a task-oriented risk-management-approach-for-everything",
        "@decorator and a@b and basic economy",
        "550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redactor.text(text) == text


def test_different_values_stay_different_and_equal_ones_equal():
    first, second, again = redactor.text("a@example.com b@example.com a@example.com").split()
    assert first == again != second
    assert Redactor(key=b"other").text("a@example.com") != first


def test_every_part_of_a_run_is_covered_but_its_ids():
    mail = "ada@example.com"
    record = chat(
        user(mail),
        call(
            "send",
            f"ValueError: {mail}",
            call_id=f"c-{mail}",
            to=[{mail: mail}],
            password="plain",
            phone=4155550132,
        ),
        run_id=f"r-{mail}",
        task_id=f"t-{mail}",
        metadata={"owner": mail},
        tools=[{"name": "send", "description": mail, "parameters": {"password": {"type": "string"}}}],
    )
    run = redactor.run(run_from_chat(record))
    text = json.dumps(run_to_chat(run))
    assert text.count(mail) == sum(text.count(f"{kind}-{mail}") for kind in "crt") == 4
    assert "plain" not in text and "4155550132" not in text
    assert run.tools[0]["parameters"] == {"password": {"type": "string"}}


def test_json_in_text_stays_json_and_its_escapes_hide_nothing():
    text = json.dumps({"card": 4111111111111111, "note": "密码是abc12345"})
    hidden = json.loads(redactor.text(text))
    assert PLACEHOLDER.fullmatch(hidden["card"])
    assert "abc12345" not in hidden["note"]


def test_users_add_patterns_of_their_own():
    assert "EMP-0042" not in Redactor([r"EMP-\d+"], b"test").text("ask EMP-0042")
    with pytest.raises(InputError, match="not a regular expression"):
        Redactor(["("], b"test")


def test_the_key_is_made_once_and_kept_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    file = tmp_path / "agent-reach" / "redaction.key"
    assert redaction_key() == file.read_bytes()
    assert file.stat().st_mode & 0o077 == 0


PIECES = [
    *(around.format(secret) for around, secret in SECRETS),
    *(around.replace("{secret}", "hunter2") for around in HIDE),
    *KEEP,
    *"@:=\"' \n\\[]1+-",
    "password",
    "://",
    "\ud800",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=6))
def test_redacting_twice_changes_nothing(pieces):
    once = redactor.text("".join(pieces))
    assert redactor.text(once) == once
    assert "\ud800" not in once


@pytest.mark.parametrize("shape", shapes._KEY.pattern.split("| "))
@given(data=st.data())
def test_the_quick_look_for_keys_misses_no_shape(shape, data):
    plain = re.compile(shape.replace("}+", "}").replace("++", "+"), shapes._KEY.flags)
    key = data.draw(st.from_regex(plain, fullmatch=True))
    assert (0, len(key), "key") in shapes.keys(key, key.lower())
