"""agent-reach export"""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

import click

from agent_reach.cli import options
from agent_reach.cli.output import note, write_json, write_text
from agent_reach.graph import Filter

if TYPE_CHECKING:
    from agent_reach.ingest.settings import Choices


@click.command("export")
@click.option("--output", "-o", metavar="FILE", help="Where to write GraphJSON. Standard output by default.")
@click.option("--events", metavar="FILE", help="Write an event log as CSV, with a row for each decision.")
@options.db()
@options.project
@options.choices
@options.filters
def command(
    output: str | None, events: str | None, db: str, project: str, choices: Choices, where: Filter
) -> None:
    """Write a project's graph as GraphJSON, or its decisions as an event log."""
    from agent_reach.analysis.agent_setup import read_setup
    from agent_reach.analysis.event_log import event_log
    from agent_reach.analysis.graphjson import graph_json
    from agent_reach.analysis.marks import renamed
    from agent_reach.analysis.project import analyse_project
    from agent_reach.store.opening import existing_project, open_store

    with closing(open_store(db, create=False)) as store:
        choices.confirm(existing_project(store, project))
        analysis = renamed(analyse_project(store, project, where), store.marks(project))
        if events:
            runs = analysis.view.trajectories
            write_text(events, event_log(store, project, runs, analysis.view.shown))
            note(f"Exported {sum(len(run.path.steps) for run in runs):,} decisions of {len(runs):,} runs")
            if not output:
                return
        graph = graph_json(analysis, read_setup(store, project, analysis.view.trajectories))
    write_json(output or "-", graph, indent=None)
    note(
        f"Exported {len(graph['nodes']):,} states, {len(graph['edges']):,} transitions and {len(graph['runs']):,} runs"
    )
