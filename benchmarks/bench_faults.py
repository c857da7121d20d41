"""Runs go to the platform through 100 seeded random faults, with nobody restarting anything."""

from __future__ import annotations

import argparse
import os
import socket
import statistics
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from faults import Outcome, random_faults, send_through
from measuring import Targets

from agent_reach.workers.services.control import start, stop
from agent_reach.workers.services.definitions import SERVICES
from agent_reach.workers.services.site import DEFAULT_PORTS, load_site


def report(outcome: Outcome) -> None:
    targets = Targets()
    targets.check(
        "every accepted run is stored once",
        f"{outcome.accepted:,} accepted, {outcome.stored:,} stored, {outcome.lost} lost, {outcome.doubled} doubled, "
        f"{outcome.dead_letters} dead letters",
        not (outcome.lost or outcome.doubled or outcome.dead_letters),
    )
    targets.check(
        "every weight is the count from the stored paths",
        f"{outcome.wrong_weights} of {outcome.weights} differ",
        not outcome.wrong_weights,
    )
    for service in sorted({fault.service for _, fault in outcome.recoveries}):
        own = [(seconds, fault.kind) for seconds, fault in outcome.recoveries if fault.service == service]
        median, (longest, kind) = statistics.median(seconds for seconds, _ in own), max(own)
        print(f"       recovery of {service}: median {median:.1f} s, longest {longest:.1f} s ({kind})")
    targets.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="Run the platform in this empty folder, and keep its logs.")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("AGENT_REACH_")]:
        del os.environ[name]
    with ExitStack() as held:
        sockets = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in DEFAULT_PORTS}
        ports = {name: each.getsockname()[1] for name, each in sockets.items()}
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"AGENT_REACH_CACHE": folder, "AGENT_REACH_EMBED_MODEL": "lexical"}
        # A short queue, so that a recovery is not mostly the time to work off a backlog.
        os.environ["AGENT_REACH_QUEUE_LIMIT"] = "10"
        site = load_site((options.keep or Path(folder)) / ".agent-reach", ports)
        try:
            start(site, SERVICES)
            outcome = send_through(
                site, random_faults(options.faults, options.seed), partial(print, flush=True)
            )
        finally:
            stop(site.folder, SERVICES)
    report(outcome)


if __name__ == "__main__":
    main()
