"""Finds values that the name beside them gives away, in whatever syntax joins the two.

It looks for a telling name, then for a link such as `=`, `</name><value>` or `是`, and then reads the value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_reach.redaction.columns import Columns
from agent_reach.redaction.names import FOREIGN_PINS, FOREIGN_SECRETS, Meaning, meaning_of
from agent_reach.redaction.values import is_code, is_plain_word, is_prose, is_secret, looks_made_up

_Range = tuple[int, int]

# Every telling name holds one of these. Looking for each in turn is far quicker than one pattern for all.
_STEMS = {
    stem: re.compile(stem + rest)
    for stem, rest in {
        **dict.fromkeys(("secret", "token", "credential", "cookie", "key"), ""),
        "sessi": "(?:d|onid)",
        "pass": "(?!e[dns]|ing)",
        "pw": "",
        "psw": "",
        "auth": "(?!or(?!iz)|en)",
        "cv": "[vc]",
        "sig": "(?:nature)?(?![a-z])",
        "pin": "(?!g)",
        "otp": "",
        "code": "(?:(?<=[?&]code)|(?<=ion.code)|(?<=ity.code)|(?<=ioncode)|(?<=itycode))",
    }.items()
}
_FOREIGN = re.compile("|".join([*FOREIGN_SECRETS, *FOREIGN_PINS]))
_NAME_ONWARDS = re.compile(r"[A-Za-z0-9_]{0,48}+(?:[.-][A-Za-z0-9_]{1,24}+){0,4}+")
_NAME_BACKWARDS = re.compile(r"(?:[A-Za-z0-9_.-](?!(?<=[nrt])\\))*+")  # A backslash-n is no part of it.
_WORD_BEFORE = re.compile(r"(?<!\\)[a-z]{2,14} \Z")

_Q = r"""(?:\\{0,7}+["'`])"""
_GAP = r"(?:\s|\\{1,4}+[nrt]){0,60}+"
_CLOSE = rf"(?:{_Q}|[\])】]|\*{{1,2}}|</(?:b|strong|code|em|label|span)>){{0,3}}+"
_LINK = re.compile(
    rf"""(?P<pair> {_CLOSE}(?:</[\w:]{{1,20}}>)?[,;]?{_GAP}
            (?:{_Q}?(?:type|description|id|class){_Q}?[ ]?[:=][ ]?{_Q}?[\w ]{{1,40}}+{_Q}?,?{_GAP}){{0,2}}
            (?:{_Q}?(?:parameter|default_?)?value{_Q}?[ ]?[:=]|<(?:value|string)>) )
      | (?P<element> {_Q}?(?:[ ][\w:-]{{1,30}}+={_Q}[^"'<>]{{0,200}}+["']){{0,4}}+>(?:<!\[cdata\[)?{_GAP}
            | :?</t[dh]>{_GAP}<td> )
      | (?P<sign> (?:[ ](?:confirmation|again|\([\w ]{{1,20}}\)|for[ ]{_Q}?[\w@.-]{{1,40}}+))?{_CLOSE}
            (?::[ ]?[a-z][\w\[\]| ]{{1,24}}?[ ](?==[ ]?{_Q}))?
            [ \t]{{0,24}}+(?:=>|:=|\?=|[=!]==?(?=[ ]?{_Q})|=(?!=)|:(?!:)|：|->(?=[ ]))
            (?:(?:\*\*|__|\*|</(?:b|strong|label|span)>)(?=[ ])|\*\*(?=\w))? )
      | (?P<argument> {_Q}(?:\][ ]?)?,[ ]?(?={_Q}) | \((?={_Q}) )
      | (?P<words> {_CLOSE}(?:[ ](?:for|of|on|to)(?:[ ][\w@.'-]{{1,40}}+){{1,3}}?)?
            [ ](?:is[ ]now|is|was|(?:(?:has[ ]been|is|was)[ ])?(?:re)?set[ ]to|to)(?::|(?=[ ]))
            | [ ]?(?:已?[修更]?改|设置?|重置|换)?[是为成為は][:：]? )
      | (?P<space> {_CLOSE}(?=[ \t]) )""",
    re.VERBOSE,
)
_OPENING = re.compile(
    rf"[ \t]{{0,24}}+(?:\[(?={_Q}))?(?:[bruf]?(?P<quote>{_Q}|[“‘「])|(?P<bold>\*\*(?=\w)))?"
)
_CLOSERS = {"“": "”", "‘": "’", "「": "」"}
_QUOTED = {quote: re.compile(rf"(?:[^\\\n\0{quote}]|\\.)*+") for quote in ('"', "'", "`", *_CLOSERS.values())}
_ESCAPED = {quote: re.compile(rf"(?:[^\\\n\0{quote}]|\\++[^\\\n{quote}])*+") for quote in "\"'`"}
_ENDS_A_STRING = re.compile(r"[)\]}]*+[,;:]?(?:\s|\\n|\Z)")
_BARE = re.compile(
    r"""(?:(?i:bearer|basic|token|digest|apikey)[ ])?
        (?:[^\s\0"'`\\,;&<\u2e80-\uffef] | [,;&](?![\w.-]{1,40}+[=:]|[\s&]) | <(?!/|br) | ["'`](?<![(\[=].)(?=\w)
          | \\(?![\\nrtu"']) )++""",
    re.VERBOSE,
)
_IN_QUERY = re.compile(r"[^\s\0\"'`\\&#<>)]++")
_IN_ELEMENT = re.compile(r"(?:[^\s\0<\]\\]|\](?!\]>)|\\(?![\\nrt])|[ ](?=[^\s<]))++")
_ELEMENT_END = re.compile(rf"{_GAP}(?:\]\]>)?<\\?/")
_HEADER = re.compile(r"[^\r\n\0\"'\\]++")
_MORE_WORDS = re.compile(r"(?: [a-z]{2,12}){1,11}(?=\r?\n|\\n|\Z)")
_VALUE_BEFORE = re.compile(
    rf"""(?i:value){_Q}?[ ]?[:=][ ]?{_Q}([^"'\\\0]++){_Q},?{_GAP}{_Q}?(?i:name|key)\W++\Z"""
)
_PAIR_START = re.compile(
    r"(?:name|key|id|type|field|label|header|variable)\\*+[\"']?[ ]?[:=>][ \\\"'#/\w]*+\Z"
)
_COMPLAINT = re.compile(r"(?:invalid|incorrect|wrong|bad|weak|missing|no|your|the) \Z")
_JUDGED = 256  # How much of a value is read to judge it. The rest is read once, and only if it is a secret.


class _Name(NamedTuple):
    text: str
    meaning: Meaning
    before: str
    """The text that leads up to it, in lower case."""
    start: int
    end: int


def named_secrets(text: str, lower: str) -> Iterator[_Range]:
    hits = [
        match.span() for stem, pattern in _STEMS.items() if stem in lower for match in pattern.finditer(lower)
    ]
    if not text.isascii():
        hits += [match.span() for match in _FOREIGN.finditer(lower)]
    if not hits:
        return
    position, columns = 0, Columns(text)
    for start, end in sorted(hits):
        if start < position:
            continue
        name, position = _name_at(text, lower, start, end)
        if not name:
            continue
        if cells := columns.under(name.start, name.end):
            yield from (cell for cell in cells if is_secret(name.meaning, text[slice(*cell)]))
        elif found := _value_after(name, text, lower):
            yield found
            position = found[1]
        elif name.before.endswith(("'", '"')) and "value" in lower[max(0, start - 200) : start]:
            earlier = _VALUE_BEFORE.search(text, max(0, start - 200), name.start)
            if earlier and is_secret(name.meaning, earlier[1]):
                yield earlier.span(1)


def _name_at(text: str, lower: str, start: int, end: int) -> tuple[_Name | None, int]:
    """The whole name around a stem if it is a telling one, and where it ends."""
    if text[start].isascii():
        start -= _end_of(_NAME_BACKWARDS, text[max(0, start - 48) : start][::-1], 0)
        end = _end_of(_NAME_ONWARDS, text, end)
    word, before = text[start:end], lower[max(0, start - 40) : start]
    meaning, plain = meaning_of(word), word.lower()
    if plain in ("key", "token", "code", "pass") and (first := _WORD_BEFORE.search(before)):
        together = meaning_of(first[0] + plain)
        meaning = together if together != "token" else meaning
    if before.endswith(("?", "&", "&amp;")) and text[end : end + 1] == "=":
        is_signature = plain == "key" or plain.endswith(("sig", "signature"))
        meaning = "secret" if is_signature or plain == "token" else "key" if plain == "code" else meaning
    elif word in ("TOKEN", "KEY", "--token") and text[end : end + 1] in ("=", " "):
        meaning = "secret" if text[end] == "=" or word == "--token" else meaning
    elif word == "PASS" and text[end : end + 1] != "=":  # What a test runner prints.
        meaning = None
    is_telling = meaning not in (None, "id", "phone", "card")
    return _Name(word, meaning, before, start, end) if meaning and is_telling else None, end


def _value_after(name: _Name, text: str, lower: str) -> _Range | None:
    link = _LINK.match(lower, name.end)
    kind = link.lastgroup if link else None
    if link and kind == "element":
        return _element(name, text, link.end())
    if kind == "pair" and not _PAIR_START.search(name.before):
        return None
    if kind in ("space", "words") and name.text.lower() == "pass":  # The verb.
        return None
    if link is None and name.text.isascii():  # Chinese needs no link: 密码abc123.
        return None
    opening = _OPENING.match(lower, link.end() if link else name.end)
    assert opening  # Every part of it is optional.
    if not opening["quote"]:
        return _unquoted(name, text, opening.end(), kind, is_spaced=bool(opening[0]))
    start, quote = opening.end(), opening["quote"]
    pattern = _ESCAPED[quote[-1]] if len(quote) > 1 else _QUOTED[_CLOSERS.get(quote, quote)]
    end = _end_of(pattern, text, start, _JUDGED)
    value = text[start:end]
    if _ENDS_A_STRING.match(value) or not is_secret(name.meaning, value):
        return None
    if kind == "argument" and not _is_argument(
        name, value, text[name.end], text[end + len(quote) : end + len(quote) + 1]
    ):
        return None
    if kind in ("space", "words") and name.meaning not in ("secret", "pin") and not is_secret("key", value):
        return None
    return start, _end_of(pattern, text, start)


def _is_argument(name: _Name, value: str, link: str, after: str) -> bool:
    """True for `setenv("DB_PASSWORD", "x")` and `setPassword("x")`, and false for a list of field names."""
    if name.text.startswith("-"):
        return not value.startswith("-")
    if link == "(":
        return name.text.lower().rpartition(".")[2].startswith(("set", "with", "password")) or looks_made_up(
            value
        )
    opener = name.before.rstrip("\\\"'#")
    is_call = opener.endswith("(") and opener[-2:-1].isalpha()
    is_pair = opener.endswith(("(", "[")) and (is_call or looks_made_up(value))
    return is_pair and after in (")", "]") and not (value.rstrip("12").isidentifier() and meaning_of(value))


def _element(name: _Name, text: str, start: int) -> _Range | None:
    if name.before.endswith("</") or name.before.endswith('type="'):
        return None
    end = _end_of(_IN_ELEMENT, text, start, 16 * _JUDGED)
    is_whole = _ELEMENT_END.match(text, end) or end - start == 16 * _JUDGED
    is_label = name.before.replace("\\", "").endswith(('for="', 'class="', 'id="', "/"))
    if not is_whole or is_label or not is_secret(name.meaning, text[start:end]):
        return None
    return start, _end_of(_IN_ELEMENT, text, start)


def _unquoted(name: _Name, text: str, start: int, link: str | None, is_spaced: bool) -> _Range | None:
    is_cookie = name.text.lower().endswith("cookie") and text[name.end : name.end + 1] == ":"
    in_query = name.before.endswith(("?", "&")) and link == "sign"
    pattern = _HEADER if is_cookie else _IN_QUERY if in_query else _BARE
    whole = text[start : _end_of(pattern, text, start, _JUDGED)]
    value = _without_punctuation(whole)
    end = start + len(value)
    after = text[end : end + 2]
    if not is_secret(name.meaning, value) or (is_cookie and "=" not in value and not looks_made_up(value)):
        return None
    if not in_query and (value in "{[(" or whole.startswith(("{{", "${{", "{\\")) or value.startswith("$(")):
        return None
    if not in_query and is_code(name.text, value, after, is_spaced):
        return None
    if link in ("sign", "pair"):
        if is_spaced and is_plain_word(value):
            return _words(name, text, start, end)
    elif not _follows_without_sign(name, value, link, after):
        return None
    return start, _end_of(pattern, text, start) if len(whole) == _JUDGED else end


def _words(name: _Name, text: str, start: int, end: int) -> _Range | None:
    """After `password:` a plain word is the password, or begins a passphrase, or begins a remark."""
    more = _MORE_WORDS.match(text, end)
    if more and _COMPLAINT.search(name.before):
        return None
    is_phrase = more and not any(map(is_prose, more[0].split()))
    if more and is_phrase and more[0].count(" ") >= 3:
        return start, more.end()
    return None if is_prose(text[start:end]) else (start, more.end() if more and is_phrase else end)


def _follows_without_sign(name: _Name, value: str, link: str | None, after: str) -> bool:
    """With no sign the next word is usually just the next word, so it has to look the part."""
    if name.text.startswith("-") or name.before.endswith(("env ", "setenv ", "setx ")):
        return not value.startswith("-") and not is_prose(value) and value != name.text.strip("-").upper()
    if not name.text.isascii():
        return len(value) >= 4 and after[:1] not in ("位", "个")
    if link == "words" and name.meaning == "secret" and value.isalpha() and value.islower():
        return name.before.endswith("my ") and not is_prose(value) and after[:1] != " "
    if value.isdigit():
        return name.meaning == "pin" or (name.meaning == "secret" and len(value) >= 3 + 3 * (link == "space"))
    if name.meaning != "secret":
        return is_secret("key", value)
    is_odd = link == "words" or any(map(str.isdigit, value)) or (value.isalpha() and not value.islower())
    return is_odd and value[0] not in "([{=" and looks_made_up(value)


def _without_punctuation(value: str) -> str:
    """Takes off what closes the sentence or the brackets around a value."""
    while value and (
        value[-1] in ".,;:"
        or (value[-1] in ")]}" and value.count(value[-1]) > value.count("([{"[")]}".index(value[-1])]))
    ):
        value = value[:-1]
    return value.removesuffix("**") if value.strip("*") else value


def _end_of(pattern: re.Pattern[str], text: str, start: int, most: int | None = None) -> int:
    match = pattern.match(text, start, len(text) if most is None else start + most)
    return match.end() if match else start
