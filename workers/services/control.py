"""Brings services up, waiting until each is healthy, and takes them down again."""

from __future__ import annotations

import fcntl
import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_reach.errors import ReachError
from agent_reach.store.outage import UnavailableError
from agent_reach.workers.services.definitions import Service
from agent_reach.workers.services.processes import Process
from agent_reach.workers.services.site import Site, load_site

_START_SECONDS = 300


@contextmanager
def in_charge_of(folder: Path) -> Iterator[None]:
    """One `up` or `down` at a time."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise ReachError(f"Cannot run the platform in {folder}: {error}") from error


def start(site: Site, services: Sequence[Service]) -> None:
    """Services that are running are left so. If one fails, those that this call started are stopped."""
    stopped = [service for service in services if not Process(site.folder, service.name).pid()]
    if len(stopped) < len(services) and load_site(site.folder).ports != site.ports:
        raise ReachError("The platform is running on other ports. Run `agent-reach down` first.")
    _check_ports(site, [name for service in stopped for name in service.ports])
    site.save()
    commands = {service.name: service.command(site) for service in stopped}
    try:
        for service in services:
            if service in stopped:
                logging.getLogger("agent_reach").info("Starting %s.", service.name)
                Process(site.folder, service.name).start(commands[service.name], os.environ | site.env)
            await_health(site, service)
    except BaseException:
        stop(site.folder, stopped)
        raise


def stop(folder: Path, services: Sequence[Service]) -> list[str]:
    """The last started is stopped first. Returns the names of those that were running."""
    return [
        service.name for service in reversed(services) if Process(folder, service.name).stop(service.grace)
    ]


def _check_ports(site: Site, names: Sequence[str]) -> None:
    for name in names:
        port = site.ports[name]
        remedy = f"Choose another with --{name}-port or AGENT_REACH_{name.upper()}_PORT."
        if list(site.ports.values()).count(port) > 1:
            raise ReachError(f"Port {port} is given to two services. {remedy}")
        with socket.socket() as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind(("127.0.0.1", port))
            except OSError as error:
                raise ReachError(f"Port {port} is taken ({error.strerror}). {remedy}") from None


def await_health(site: Site, service: Service) -> None:
    process = Process(site.folder, service.name)
    deadline = time.monotonic() + _START_SECONDS
    while (pid := process.pid()) and time.monotonic() < deadline:
        with suppress(UnavailableError):
            if service.healthy(site, pid):
                return
        time.sleep(0.2)
    what = f"was not healthy after {_START_SECONDS} seconds" if pid else "stopped"
    raise ReachError(f"{service.name} {what}. The end of {process.log}:\n{process.last_words()}")
