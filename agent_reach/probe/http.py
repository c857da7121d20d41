"""Watches requests just above the transport of httpx and httpx2: model calls, and plain REST tools.

The openai and anthropic patches are this same hook, narrowed to those clients' model calls. So every way of
calling them is seen (`parse`, `stream`, `beta`, raw responses, any transport), and none is seen twice.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from time import time
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl

from agent_reach.model import Status
from agent_reach.probe.guard import guarded, lose
from agent_reach.probe.model_calls import MAX_BODY, read_exchange
from agent_reach.probe.notes import Asked, CallFailure, ModelExchange, Returned, post
from agent_reach.probe.patching import is_patched, on_undo, undo, wrap
from agent_reach.probe.propagation import trace_headers
from agent_reach.probe.response_bodies import Body
from agent_reach.probe.scope import Scope, awaiting_model, current, inside, mark_used, sink_of
from agent_reach.probe.snapshot import DEFAULT_LIMIT
from agent_reach.probe.streams import fold_stream
from agent_reach.probe.tool_calls import begin_call, post_result, settle_in_child
from agent_reach.values import json_in_text

_HOOK = "_send_handling_auth"  # Once for each request, whatever its transport, redirects and challenges.
_OPENAI_PATH = re.compile(r"/(?:completions|responses)/?\Z")
_ANTHROPIC_PATH = re.compile(r"(?:/messages/?|:(?:streamR|r)awPredict|/invoke(?:-with-response-stream)?)\Z")
_NAMES_A_MODEL = re.compile(rb'"(?:model|anthropic_version)"\s*:')
# What a model client, a tokenizer or another tracer sends for itself is not the agent's doing.
_PLUMBING = re.compile(
    r"/(?:embeddings|count_tokens|input_tokens|moderations|v1/models|v1/traces|traces/ingest|runs/(?:batch|multipart)"
    r"|public/ingestion)/?\Z"
)
_WORD = re.compile(r"[A-Za-z][a-z]{0,23}(?:[._-]?[A-Za-z][a-z]{1,23}){0,4}|v[0-9]{1,2}(?:[a-z]{1,8}[0-9]?)?|")
_TOKEN = re.compile(r"(?<=/)(?=[^/]*[a-z])(?=[^/]*[A-Z])(?=[^/]*[0-9])[\w:-]{24,}+(?![^/])")
_TEXT_MEDIA = re.compile(r"text|json|xml|urlencoded|yaml|javascript|\A\Z")

_watchers: set[str] = set()


def watch_http(name: str) -> None:
    """`name` is the patch that wants this: httpx, openai, anthropic or openai_agents."""
    if not is_patched("http"):
        for module in ("httpx", "httpx2"):
            with suppress(ImportError):
                library = import_module(module)
                wrap("http", library.Client, _HOOK, partial(_send, library))
                wrap("http", library.AsyncClient, _HOOK, partial(_send_async, library), is_async=True)
    if not is_patched("http"):
        raise ModuleNotFoundError(name="httpx")
    _watchers.add(name)
    on_undo(name, partial(_stop_watching, name))


def _stop_watching(name: str) -> None:
    _watchers.discard(name)
    if not _watchers:
        undo("http")


def _send(
    library: ModuleType, send: Callable[..., Any], client: Any, request: Any, *args: Any, **kwargs: Any
) -> Any:
    if (body := _begin(request)) is None:
        return send(client, request, *args, **kwargs)
    try:
        response = send(client, request, *args, **kwargs)
    except BaseException as error:
        body.finish(error)
        raise
    body.watch(response, library)
    return response


async def _send_async(
    library: ModuleType, send: Callable[..., Any], client: Any, request: Any, *args: Any, **kwargs: Any
) -> Any:
    if (body := _begin(request)) is None:
        return await send(client, request, *args, **kwargs)
    try:
        response = await send(client, request, *args, **kwargs)
    except BaseException as error:
        body.finish(error)
        raise
    body.watch(response, library)
    return response


@guarded
def _begin(request: Any) -> Body | None:
    scope = current()
    if sink_of(scope) is None or "agent_reach" in request.extensions:  # Agent-Reach's own request.
        return None
    path = request.url.path
    content: bytes = getattr(request, "_content", b"")  # Absent from an upload, which must not be read here.
    dialect = "openai" if _OPENAI_PATH.search(path) else "anthropic" if _ANTHROPIC_PATH.search(path) else None
    if dialect and request.method == "POST" and _NAMES_A_MODEL.search(content):
        wanted = {dialect, "openai_agents"} if dialect == "openai" else {dialect}
        if "httpx" in _watchers or ("x-stainless-lang" in request.headers and wanted & _watchers):
            return _begin_model_call(scope, content)
    elif "httpx" in _watchers and not _PLUMBING.search(path) and not awaiting_model(scope):
        if "traceparent" not in request.headers:
            request.headers.update(trace_headers(scope))
        if not inside(scope, "action", "tool"):
            return _begin_request(scope, request, content)
    return None


def _begin_model_call(scope: Scope, content: bytes) -> Body | None:
    if reported := awaiting_model(scope):
        reported.used = True

        def offer_again(body: Body) -> None:
            """After a failure the client may try again, and that too is the framework's call."""
            reported.used = not body.failure and body.status < 400

        return Body(offer_again, 0, None)
    if len(content) > 4 * MAX_BODY:
        lose("events", f"a model call is larger than {4 * MAX_BODY >> 20} MB")
        return None
    mark_used(scope)
    start = time()

    def done(body: Body) -> None:
        post(Asked(scope, partial(_read_model_call, content, body), start, time()), len(content) + body.size)
        settle_in_child(scope)

    return Body(done, MAX_BODY, scope.header)


def _read_model_call(content: bytes, body: Body) -> ModelExchange:
    text, failure = body.text(), body.failure
    if body.status >= 400:
        failure = CallFailure(
            "timeout" if body.status in (408, 504) else "error", f"HTTP {body.status}: {text}"
        )
    response = json_in_text(text)
    if not isinstance(response, dict):
        response = fold_stream(text)
    return read_exchange(json_in_text(content.decode(errors="replace")), response, failure)


def _begin_request(parent: Scope, request: Any, content: bytes) -> Body | None:
    """Headers are never recorded. Ids leave the tool's name, so that each order is not a tool of its own."""
    url = request.url
    path = "/".join(part if _WORD.fullmatch(part) else "{id}" for part in url.path.split("/"))
    arguments: dict[str, Any] = {
        "url": f"{url.scheme}://{url.netloc.decode()}{_TOKEN.sub('{token}', url.path)}"
    }
    if tokens := _TOKEN.findall(url.path):
        arguments["path_token"] = tokens  # Hidden for its name, and so still told apart from another.
    if url.query:
        arguments["query"] = _form(url.query.decode())
    media = request.headers.get("content-type", "")
    if content and len(content) <= DEFAULT_LIMIT and _TEXT_MEDIA.search(media):
        text = content.decode(errors="replace")
        arguments["body"] = _form(text) if "urlencoded" in media else json_in_text(text)
    elif content:
        arguments["body"] = content
    if (scope := begin_call("request", parent, (f"{request.method} {url.host}{path}",), arguments)) is None:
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
