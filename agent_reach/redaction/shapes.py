"""Finds what its own form gives away: keys, logins in URLs and commands, and e-mail addresses."""

from __future__ import annotations

import re
from collections.abc import Iterator

from agent_reach.redaction.values import is_plain_word, is_secret, looks_made_up

SecretRange = tuple[int, int, str]
"""Start, end and kind of one value to hide."""

TOKEN_EDGE = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nrt])")
"""Text that holds JSON spells a line break as backslash-n, which is an edge too."""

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
# Every key above holds one of these.
_KEY_HINTS = """sk- sk_ rk_ pk-lf ghp_ gho_ ghu_ ghs_ ghr_ github_pat glpat xox xapp- xai- AKIA ASIA AIza ya29 hf_ npm_
    pypi- lsv2_ whsec_ LTAI SG. eyJ hooks.slack""".split()
_LONG_WORD = re.compile(r"[-_./I][\w/-]{10}|eyJ", re.ASCII)  # And this.
_HYPHENATED_WORDS = re.compile(r"sk(?:-[a-z]{2,12}){3,}")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[A-Za-z0-9+/=\s:,.]++|\\++[nr/]|-(?!----))*+(?:-----END [A-Z ]{0,50}-----)?"
)
_SCHEME = re.compile(r"(bearer|basic) ++([a-z0-9._~+/=-]{8,}+)")

_URL_LOGIN = re.compile(
    r"""://([^\s\0/:@"'\[]{0,256}+(?::(?:[^\s\0/"']{1,256}(?=@)|[^\s\0"'@]{1,256}+))?)@"""
)
# A password may hold a slash, but after a web host these are a port and a path.
_PORT_AND_PATH = re.compile(r"[^:]*+:(?:[0-9]++|\$?\{\w++\})/")
_DOMAIN = re.compile(
    r"(?:@|%40)[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}){0,8}\.([A-Za-z]{2,24})(?![A-Za-z0-9])"
)
_LOCAL_PART_BACKWARDS = re.compile(r"(?:[A-Za-z0-9._%+-](?!(?<=[nrt])\\))*+")
_FILE_ENDINGS = frozenset(
    "png jpg jpeg gif svg webp avif ico pdf js mjs ts tsx jsx css json yaml yml html txt tgz gz whl service".split()
)

_ARGUMENT = r"""(?:\\?"([^"\\\n\0]++)|'([^'\n\0]++)|([^\s\0"'\\-][^\s\0"'\\]*+))"""
_OPTIONS = r"\b(?:[^\n|;&]|(?<=\\)\n){0,200}?"
# Commands and calls that take a password with no telling name beside it, by a word that each one holds.
_COMMANDS = {
    hint: command + _ARGUMENT  # Compiled on first use, which keeps importing the probe quick.
    for hint, command in {
        "mysql": rf"mysql(?:dump|admin|import|check|sh)?{_OPTIONS} -p",
        "mariadb": rf"mariadb{_OPTIONS} -p",
        "sshpass": r"sshpass -p ?",
        "login": rf"(?:docker|podman|az|oc|registry|cf) login{_OPTIONS} -p[ =]",
        "mongo": rf"mongo(?:sh|dump|restore|export|import)?(?= -| mongodb){_OPTIONS} -p ",
        "cypher-shell": rf"cypher-shell{_OPTIONS} -p ",
        "redis-cli": rf"redis-cli{_OPTIONS} -a ",
        "sqlcmd": rf"sqlcmd{_OPTIONS} -P ?",
        "zip ": rf"zip{_OPTIONS} -P ",
        "ldap": rf"ldap(?:search|add|modify|whoami){_OPTIONS} -w ",
        "-u": r""" (?:-u ?|--user[ =])(?![0-9$]++:[0-9$])\\?['"]?[^\s\0:'"]{1,128}+:(?!//)""",
        "auth": r"""(?i:auth) ?=? ?\(\\?["'][^"'\n]{1,80}+["'], ?(?=\\?["'])""",
        "identified ": r"(?i:identified (?:with \w{1,40}+ )?by (?:password )?)(?=\\?['\"]|\w++;)",
    }.items()
}
_COMMAND_HINT = re.compile(r" -(?:[pPawu]|-user)")


def keys(text: str, lower: str) -> Iterator[SecretRange]:
    # Most text cannot hold a given kind, and asking that is far quicker than searching it.
    if "-----BEGIN" in text:
        yield from ((*match.span(), "private-key") for match in _PRIVATE_KEY.finditer(text))
    may_hold_key = _LONG_WORD.search(text) and any(map(text.__contains__, _KEY_HINTS))
    for match in _KEY.finditer(text) if may_hold_key else ():
        if TOKEN_EDGE.match(text, match.start()) and not _HYPHENATED_WORDS.fullmatch(match[0]):
            yield *match.span(), "key"
    for match in _SCHEME.finditer(lower) if "bearer " in lower or "basic " in lower else ():
        value = text[match.start(2) : match.end(2)]
        is_header = text.startswith("Bearer", match.start()) and not is_plain_word(value.rstrip("."))
        if is_header or looks_made_up(value):
            yield *match.span(2), "token"


def passwords_in_commands(text: str, lower: str) -> Iterator[SecretRange]:
    if "identified " not in lower and "auth" not in lower and not _COMMAND_HINT.search(text):
        return
    for hint, pattern in _COMMANDS.items():
        for match in re.finditer(pattern, text) if hint in lower else ():
            value = match[match.lastindex or 0].rstrip(";")
            if is_secret("secret", value):
                start = match.start(match.lastindex or 0)
                yield start, start + len(value), "secret"


def addresses(text: str) -> Iterator[SecretRange]:
    for match in _URL_LOGIN.finditer(text) if "://" in text else ():
        is_web = text.endswith(("http", "https", "ws", "wss"), 0, match.start())
        if match[1] not in ("", "git") and not (is_web and _PORT_AND_PATH.match(match[1])):
            yield *match.span(1), "credentials"
    for match in _DOMAIN.finditer(text):
        at, end = match.span()
        backwards = _LOCAL_PART_BACKWARDS.match(text[max(0, at - 128) : at][::-1])
        local = backwards[0][::-1].lstrip(".%+-") if backwards else ""
        start = at - len(local)
        is_login = (
            local in ("git", "hg") or text.startswith((":/", ":~"), end) or text.endswith("ssh ", 0, start)
        )
        if local and not is_login and match[1].lower() not in _FILE_ENDINGS:
            yield start, end, "email"
