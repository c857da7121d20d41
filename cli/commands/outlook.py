"""agent-reach outlook"""

from __future__ import annotations

import json
from dataclasses import asdict
from itertools import islice

import click

from agent_reach.cli import options
from agent_reach.cli.output import say, set_aside
from agent_reach.model import Run


@click.command("outlook")
@options.paths()
@options.db()
@options.project
@click.option("--version", metavar="NAME", help="Learn only from this version of the agent.")
@click.option("--max-steps", type=click.IntRange(0), default=5, show_default=True, help="The longest way on.")
@options.rejected
def command(
    paths: tuple[str, ...], db: str, project: str, version: str | None, max_steps: int, rejected: str | None
) -> None:
    """Print each run's chance of success and best way on, learned from a project's runs."""
    from agent_reach.ingest.reading import start_reading
    from agent_reach.scheduler import LearnedModel

    reading = start_reading()
    runs = (item for item in reading.paths(paths) if isinstance(item, Run))
    model = LearnedModel(db, project, version=version, max_steps=max_steps)
    while batch := list(islice(runs, 500)):
        for run, outlook in zip(batch, model._outlooks(batch), strict=True):
            say(json.dumps({"run_id": run.run_id, **asdict(outlook)}))
    set_aside(reading.rejections, rejected, beside=db)
    reading.require()
