"""Servers that a benchmark starts for itself, on free loopback ports."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

from measuring import AGENT_REACH, own_environment

from agent_reach.workers.services.control import start, stop
from agent_reach.workers.services.definitions import NEO4J
from agent_reach.workers.services.site import DEFAULT_PORTS, Site, load_site

_OPENER = build_opener(ProxyHandler({}))


class WebApp(NamedTuple):
    address: str
    pid: int


def new_site(folder: str | Path) -> Site:
    with ExitStack() as held:
        free = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in DEFAULT_PORTS}
        ports = {name: each.getsockname()[1] for name, each in free.items()}
    return load_site(Path(folder, ".agent-reach"), ports)


@contextmanager
def neo4j_at(site: Site) -> Iterator[str]:
    """Gives its address."""
    try:
        start(site, [NEO4J])
        yield site.env["AGENT_REACH_DB"]
    finally:
        stop(site.folder, [NEO4J._replace(grace=0)])


@contextmanager
def served(db: str, env: Mapping[str, str], folder: str) -> Iterator[WebApp]:
    command = [AGENT_REACH, "serve", "--db", db, "--port", "0"]
    with subprocess.Popen(
        command, env=own_environment(env), cwd=folder, stdout=subprocess.PIPE, text=True
    ) as app:
        try:
            yield WebApp(app.stdout.readline().split()[-1], app.pid)
        finally:
            app.kill()


def get(url: str, body: bytes | None = None) -> str:
    with _OPENER.open(url, body) as answer:
        return answer.read().decode()
