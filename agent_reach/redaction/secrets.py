"""Finds secrets and personal data in text, in linear time.

Every pattern starts on a literal or at the edge of a token, and every repetition that can fail is bounded
or possessive. That is what keeps the time linear, so hold new patterns to it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

SecretRange = tuple[int, int, str]
"""Start, end and kind of one value to hide."""

# The edge of a token. Text that holds JSON spells a line break as backslash-n, which is an edge too.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"

_KEY = re.compile(
    r"""sk-[A-Za-z0-9_-]{16,}+ | [sr]k_(?:live|test)_[A-Za-z0-9]{10,}+ | pk-lf-[A-Za-z0-9-]{16,}+
      | gh[pousr]_[A-Za-z0-9]{20,}+ | github_pat_\w{20,}+ | glpat-[\w-]{16,}+ | xox[a-z]-[\w-]{10,}+
      | xapp-[\w-]{10,}+ | xai-[A-Za-z0-9]{20,}+ | A(?:KIA|SIA)[A-Z0-9]{16,}+ | AIza[\w-]{30,}+
      | ya29\.[\w-]{20,}+ | hf_[A-Za-z0-9]{30,}+ | gsk_[A-Za-z0-9]{20,}+ | npm_[A-Za-z0-9]{30,}+
      | pypi-[\w-]{40,}+ | lsv2_\w{20,}+ | whsec_[A-Za-z0-9]{20,}+ | LTAI[A-Za-z0-9]{12,}+
      | SG\.[\w-]{16,64}+\.[\w-]{16,}+ | eyJ[\w-]{8,}+(?:\.[\w-]++){0,4}+
      | hooks\.slack\.com/services/[\w/]{20,}+""",
    re.VERBOSE | re.ASCII,
)
_KEY_HINT = re.compile(r"[-_./I][\w/-]{10}|eyJ", re.ASCII)  # Every key above holds this.
_TOKEN_EDGE = re.compile(_EDGE)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[A-Za-z0-9+/=\s:,.]++|\\++[nr/]|-(?!----))*+(?:-----END [A-Z ]{0,50}-----)?"
)
_URL_CREDENTIALS = re.compile(r"://([^\s/:@\"'\[]{0,256}+(?::[^\s/\"']{1,256})?)@")
_SCHEME = re.compile(r"(?:bearer|basic) ++([a-z0-9._~+/=-]{8,}+)")
_BASIC_OPTION = re.compile(r" (?:-u|--user) ++['\"]?[^\s:'\"]{1,128}+:([^\s'\"]++)")
_DOMAIN = re.compile(r"@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}){0,8}\.[A-Za-z]{2,24}(?![A-Za-z0-9])")
_LOCAL_PART = re.compile(r"(?:\\[nrt])?([A-Za-z0-9_][A-Za-z0-9._%+-]*+)\Z")

_NAME = (
    r"pass(?:word|wd|phrase|code)|pwd|secret(?:[_-]?(?:access[_-]?)?key)?|token|credentials?|cookie"
    r"|authorization|api[ _-]?key|access[_-]?key|private[_-]?key|account[_-]?key|subscription-key"
    r"|cvv|cvc|密码|口令|密钥|令牌"
)
# Every name above holds one of these.
_NAME_HINTS = "pass pwd secret token credential cookie authorization key cv 密 令".split()
_SECRET_NAME = re.compile(rf"(?:{_NAME})\Z")
_NOT_A_SECRET_NAME = re.compile(r"(?:page|next|continuation|[be]os|pad|stop)[_-]?token\Z")
_ASSIGNMENT = re.compile(
    rf"""({_NAME})(?:\\{{0,3}}["'])?(?P<sign>[ \t]{{0,8}}(?:=>|[:=：](?!=)|是|为)[:：]?|[ ]is:?(?=[ ])|(?=[ ]))"""
    r"[ \t]{0,8}(?P<quote>\\{0,3}[\"'`“])?"
)
_BARE_VALUE = re.compile(r"(?:(?:Bearer|Basic|Token) )?[^\s\"'`,;&\\<>(){}\[\]\u2e80-\uffef]++")
_HEADER_VALUE = re.compile(r"[^\r\n\"'\\]++")
_QUOTED_VALUE = re.compile(r"(?:[^\\\n\"]|\\.){1,4096}+")
_CODE = re.compile(r"none|null|true|false|str|string|int|bytes|\$\w+|\*+|(?:self|os|settings|request)\..*")

_DIGITS = re.compile(r"[+(0-9](?:(?<=[0-9])|[0-9])(?:[ .()-]{0,2}+[0-9]){6,}+")
_CARD = re.compile(
    r"(?<![0-9])[2-6][0-9]{3}(?:[0-9]{9,15}|([ -])(?:[0-9]{4}\1[0-9]{4}\1[0-9]{4}|[0-9]{6}\1[0-9]{4,5}))(?![0-9])"
)
_PHONE = re.compile(
    r"""(?<![0-9.+-])(?: \+[1-9](?:[ ()-]{0,2}[0-9]){8,14}
      | (?:1[ .-])?(?:\([0-9]{3}\)[ ]?[0-9]{3}[ .-]|[0-9]{3}([.-])[0-9]{3}\1|[2-9][0-9]{2}[ ][0-9]{3}[ -])[0-9]{4}
      | 1[3-9][0-9]([ -]?)[0-9]{4}\2[0-9]{4} | 0[0-9]{2,3}-[0-9]{7,8} | 0[0-9]{2}[ ][0-9]{4}[ ][0-9]{4}
      | 07[0-9]{3}[ ][0-9]{6} )(?![0-9]|[.-][0-9])""",
    re.VERBOSE,
)
_PHONE_WORD = re.compile(
    r"(?:phone|mobile|\btel|电话|手机)(?:[ _]?number|号码?)?[\W是为]{0,6}(?:is )?\Z", re.I
)
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def find_secrets(text: str) -> Iterator[SecretRange]:
    """Spans may overlap, and come in no order."""
    # str.lower() can change the length of non-ASCII text, which would shift every offset.
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.translate(_ASCII_LOWER)
    # Most text cannot hold a given kind, and asking that is far quicker than searching it.
    if "-----BEGIN" in text:
        yield from ((*match.span(), "private-key") for match in _PRIVATE_KEY.finditer(text))
    for match in _KEY.finditer(text) if _KEY_HINT.search(text) else ():
        if _TOKEN_EDGE.match(text, match.start()):
            yield *match.span(), "key"
    for match in _SCHEME.finditer(lower) if "bearer " in lower or "basic " in lower else ():
        if not _is_plain_word(text[match.start(1) : match.end(1)]):
            yield *match.span(1), "token"
    for match in _BASIC_OPTION.finditer(text) if "-u" in text else ():
        yield *match.span(1), "secret"
    if "@" in text:
        yield from _addresses(text)
    if any(map(lower.__contains__, _NAME_HINTS)):
        yield from _assignments(text, lower)
    yield from _numbers(text)


def field_kind(name: str) -> str | None:
    """The kind of value that a field of this name holds, where the name alone gives it away."""
    lower = name[-64:].lower()
    if _SECRET_NAME.search(lower) and not _NOT_A_SECRET_NAME.search(lower):
        return "secret"
    if lower.replace("_", "") in ("cardnumber", "creditcardnumber", "卡号"):
        return "card"
    return "phone" if _PHONE_WORD.search(lower) else None


def _is_plain_word(value: str) -> bool:
    word = value.rstrip(".!?:").replace("-", "")
    return word.isalpha() and (len(word) < 2 or word[1:].islower()) and len(word) < 20


def _addresses(text: str) -> Iterator[SecretRange]:
    for match in _URL_CREDENTIALS.finditer(text):
        if match[1]:
            yield *match.span(1), "credentials"
    for match in _DOMAIN.finditer(text):
        if local := _LOCAL_PART.search(text, max(0, match.start() - 66), match.start()):
            yield local.start(1), match.end(), "email"


def _assignments(text: str, lower: str) -> Iterator[SecretRange]:
    position = 0
    while match := _ASSIGNMENT.search(lower, position):
        position = match.end()
        before = lower[max(0, match.start() - 16) : match.end(1)]
        is_option = before.rpartition(" ")[2].startswith("--")
        if _NOT_A_SECRET_NAME.search(before) or not (match["sign"] or is_option):
            continue
        if match["quote"]:
            end, is_secret = _quoted_end(text, position, match["quote"]), True
        else:
            end, is_secret = _bare_end(text, match)
        if is_secret and end > position:
            yield position, end, "secret"
        # What was passed over is not read again, but for its end, which may be the next name.
        position = end if is_secret else max(position, end - 32)


def _quoted_end(text: str, start: int, quote: str) -> int:
    if quote == '"':
        value = _QUOTED_VALUE.match(text, start)
        return value.end() if value else start
    end = text.find("”" if quote == "“" else quote, start, start + 4096)
    if end < 0 or "\n" in text[start:end]:
        value = _BARE_VALUE.match(text, start)
        return value.end() if value else start
    return end


def _bare_end(text: str, name: re.Match[str]) -> tuple[int, bool]:
    """Where an unquoted value ends, and whether it is a secret and not prose or source code."""
    start = name.end()
    is_header = name[1] == "cookie" and name["sign"] == ":"
    value = (_HEADER_VALUE if is_header else _BARE_VALUE).match(text, start)
    if not value:
        return start, False
    word = value[0].rstrip(".")
    is_code = _CODE.fullmatch(word.lower()) or text[value.end() : value.end() + 1] in ("(", "[")
    is_prose = _is_plain_word(word) and ("is" in name["sign"] or (name[1] == "token" and name["sign"] != "="))
    return start + len(word), not (is_code or is_prose)


def _numbers(text: str) -> Iterator[SecretRange]:
    for run in _DIGITS.finditer(text):
        start, end = run.span()
        if not _TOKEN_EDGE.match(text, start) or text[max(0, start - 1) : start] == "_":
            continue
        if text[max(0, start - 1) : start] == "." and text[max(0, start - 2) : start - 1].isdigit():
            continue
        for match in _CARD.finditer(text, start, end):
            if text[max(start, match.start() - 1)] != "." and _passes_luhn(match[0]):
                yield *match.span(), "card"
        if text[end : end + 1].isascii() and text[end : end + 1].isalpha():
            continue
        if end - start <= 20 and _PHONE_WORD.search(text, max(0, start - 24), start):
            yield start, end, "phone"
        for match in _PHONE.finditer(text[start:end]):
            yield start + match.start(), start + match.end(), "phone"


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
