"""Kills a worker or a web app that is running but silent, so that supervisord starts another.

Redis and Neo4j are left to come round by themselves: killing a database that is only slow makes it slower.
"""

from __future__ import annotations

import logging
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NoReturn

from agent_reach.errors import StoreError
from agent_reach.workers.services.definitions import SERVICES
from agent_reach.workers.services.processes import Process
from agent_reach.workers.services.site import Site, load_site

_START_SECONDS = 900  # A worker may have to download its embedder.


def watch(site: Site) -> NoReturn:
    silent: Counter[str] = Counter()
    answered: dict[str, int] = {}
    while True:
        time.sleep(1)
        for service in SERVICES:
            process = Process(site.folder, service.name)
            if not service.answers or not (pid := process.pid()):
                silent[service.name] = 0
                continue
            start = time.monotonic()
            try:
                if service.answers(site, pid):
                    silent[service.name], answered[service.name] = 0, pid
                    continue
            except StoreError:  # A worker cannot be heard while Redis is down.
                silent[service.name] = 0
                continue
            # A check counts for no more than its timeout, so a machine that slept does not look silent.
            silent[service.name] += 1 + min(round(time.monotonic() - start), 3)
            if silent[service.name] > (
                service.patience if answered.get(service.name) == pid else _START_SECONDS
            ):
                logging.warning("%s (%d) is silent, so it is replaced.", service.name, pid)
                process.kill(pid)
                silent[service.name] = 0


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    watch(load_site(Path(sys.argv[1])))
