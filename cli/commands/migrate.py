"""agent-reach migrate"""

from __future__ import annotations

from contextlib import closing

import click

from agent_reach.cli import options
from agent_reach.cli.output import say


@click.command("migrate")
@options.db()
@options.project
def command(db: str, project: str) -> None:
    """Bring a whole database up to this release's format."""
    from agent_reach.store.opening import open_store

    with closing(open_store(db)) as store:
        before, after = store.migrated
    say(
        f"Already at format version {after}"
        if before == after
        else f"Migrated from format version {before} to {after}"
    )
