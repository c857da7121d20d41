"""Records an HTTP request that is no model call as a call of a tool, whichever library made it."""

from __future__ import annotations

import re
from collections.abc import MutableMapping
from functools import partial
from time import time
from typing import Any, NamedTuple
from urllib.parse import SplitResult, parse_qsl, unquote

from agent_reach.model import Status
from agent_reach.probe.notes import Returned
from agent_reach.probe.response_bodies import Body
from agent_reach.probe.scope import Scope
from agent_reach.probe.snapshot import DEFAULT_LIMIT
from agent_reach.probe.tool_calls import begin_call, post_result
from agent_reach.values import json_in_text

_WORD = re.compile(r"[A-Za-z][a-z]{0,23}(?:[._-]?[A-Za-z][a-z]{1,23}){0,4}|v[0-9]{1,2}(?:[a-z]{1,8}[0-9]?)?|")
_TOKEN = re.compile(r"(?<=/)(?=[^/]*[a-z])(?=[^/]*[A-Z])(?=[^/]*[0-9])[\w:-]{24,}+(?![^/])")
_TEXT_MEDIA = re.compile(r"text|json|xml|urlencoded|yaml|javascript|\A\Z")


class Request(NamedTuple):
    """`headers` are the library's own, so what is added to them is sent. An upload's `content` is empty."""

    method: str
    url: SplitResult
    headers: MutableMapping[str, str]
    content: bytes

    @property
    def path(self) -> str:
        return unquote(self.url.path) or "/"


def begin_rest_call(parent: Scope, request: Request) -> Body | None:
    """Headers are never recorded. Ids leave the tool's name, so that each order is not a tool of its own."""
    url, content = request.url, request.content
    path = "/".join(part if _WORD.fullmatch(part) else "{id}" for part in request.path.split("/"))
    arguments: dict[str, Any] = {
        "url": f"{url.scheme}://{url.netloc.rpartition('@')[2]}{_TOKEN.sub('{token}', request.path)}"
    }
    if tokens := _TOKEN.findall(request.path):
        arguments["path_token"] = tokens  # Hidden for its name, and so still told apart from another.
    if url.query:
        arguments["query"] = _form(url.query)
    media = request.headers.get("content-type", "")
    if content and len(content) <= DEFAULT_LIMIT and _TEXT_MEDIA.search(media):
        text = content.decode(errors="replace")
        arguments["body"] = _form(text) if "urlencoded" in media else json_in_text(text)
    elif content:
        arguments["body"] = content
    if (
        scope := begin_call("request", parent, (f"{request.method} {url.hostname}{path}",), arguments)
    ) is None:
        return None

    def done(body: Body) -> None:
        status: Status | None = None
        if body.failure:
            status = body.failure.status
        elif body.status >= 400:
            status = "timeout" if body.status in (408, 504) else "error"
        post_result(
            Returned(scope, partial(_read_result, body), status, time(), DEFAULT_LIMIT), 400 + body.size
        )

    return Body(done, 2 * DEFAULT_LIMIT + 4, scope.header)


def _form(text: str) -> dict[str, Any]:
    """In an address, a field with one of these short names holds a credential."""
    fields: dict[str, list[str]] = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        is_credential = name.lower().rpartition("-")[2] in ("key", "sig", "signature", "auth", "appid")
        fields.setdefault(f"{name}_secret" if is_credential else name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


def _read_result(body: Body) -> str:
    if body.failure:
        return body.failure.text
    text = body.text() if _TEXT_MEDIA.search(body.media) else f"[{body.media}]"
    return f"HTTP {body.status}: {text}" if body.status >= 400 else text
