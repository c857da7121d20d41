"""Runs the app behind waitress, on an address that is safe to serve."""

from __future__ import annotations

import gc
import logging
import socket
import sys
from collections.abc import Iterable
from typing import Any

import waitress

from agent_reach.errors import InputError
from agent_reach.webapp.app import create_app
from agent_reach.webapp.backend import Backend
from agent_reach.webapp.guard import Access, host_name, is_loopback
from agent_reach.webapp.request import MAX_BODY_BYTES

_THREADS = 16


def access_for(host: str, token: str | None, allowed: Iterable[str] = ()) -> Access:
    """A further host name means that others can reach the app, as through a proxy, so it needs a token too."""
    hosts = tuple(host_name(name) or name for name in allowed)
    if token is not None and not (token.isascii() and token.isprintable() and token == token.strip()):
        raise InputError("The token must be printable ASCII with no space at either end, to fit in a header.")
    if not token and (exposed := [name for name in (host, *hosts) if not is_loopback(name)]):
        raise InputError(
            f"Serving {exposed[0] or 'every address'} would show your runs to others. "
            "Set AGENT_REACH_TOKEN to a long random secret first."
        )
    if is_loopback(host):
        return Access(token, hosts)
    return Access(token, (*hosts, host.lower(), socket.gethostname().lower()), any_address=True)


def listen(backend: Backend, access: Access, host: str, port: int) -> tuple[Any, str]:
    """A waitress server that is bound and has yet to `run`, and its address."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
        ) from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(
        create_app(backend, access),
        sockets=[bound],
        threads=_THREADS,
        max_request_body_size=MAX_BODY_BYTES + 1,
        recv_bytes=2**20,
        asyncore_use_poll=True,
        ident="Agent-Reach",
    )
    name = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(host, host)
    return server, f"http://{f'[{name}]' if ':' in name else name}:{bound.getsockname()[1]}"


def run(server: Any) -> None:
    # A page waits for the interpreter after every read, so it gets its turn sooner while an analysis is made.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # What is loaded by now lives for good, so the collector need not walk it.
    server.run()
