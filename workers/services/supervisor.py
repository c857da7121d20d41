"""Runs the services under supervisord, which starts again any that ends. It listens on nothing."""

from __future__ import annotations

import configparser
import io
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from agent_reach.workers.services.definitions import Service
from agent_reach.workers.services.processes import Process
from agent_reach.workers.services.site import Site, write_private

_LOG_BYTES, _OLD_LOGS = "10MB", 3


def supervisor(folder: Path) -> Process:
    return Process(folder, "supervisor")


def start_supervisor(site: Site, services: Sequence[Service]) -> None:
    for service in services:
        recipe = {
            "command": service.command(site),
            "after_ports": [site.ports[name] for name in service.after],
        }
        write_private(Process(site.folder, service.name).recipe, json.dumps(recipe))
    settings = site.folder / "run" / "supervisord.conf"
    write_private(settings, _settings(site.folder.name, services))
    # Through the environment, since a path may hold what the settings' syntax gives a meaning to.
    env = os.environ | site.env | {"SERVICES_PYTHON": shlex.quote(sys.executable)}
    supervisor(site.folder).start(
        [sys.executable, "-P", "-m", "supervisor.supervisord", "-c", str(settings)], env
    )


def _settings(folder: str, services: Sequence[Service]) -> str:
    sections: dict[str, dict[str, object]] = {
        "supervisord": {
            "nodaemon": True,
            "logfile": os.devnull,
            "logfile_maxbytes": 0,
            "pidfile": f"{folder}/run/supervisord.own-pid",
            "childlogdir": f"{folder}/logs",
            "nocleanup": True,
        }
    }
    for order, service in enumerate(services):
        sections[f"program:{service.name}"] = {
            "command": f"%(ENV_SERVICES_PYTHON)s -P -m {__package__}.launch {folder} {service.name}",
            "priority": order,  # They are stopped in the opposite order.
            "autorestart": True,
            # One that keeps ending at once waits a second longer each time, and is never given up on.
            "startsecs": 3,
            "startretries": 10**9,
            "stopwaitsecs": int(service.grace),
            "killasgroup": True,
            "redirect_stderr": True,
            "stdout_logfile": f"{folder}/logs/{service.name}.log",
            "stdout_logfile_maxbytes": _LOG_BYTES,
            "stdout_logfile_backups": _OLD_LOGS,
        }
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict(sections)
    parser.write(text)
    return text.getvalue()
