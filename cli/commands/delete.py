"""agent-reach delete"""

from __future__ import annotations

from contextlib import closing

import click

from agent_reach.cli import options
from agent_reach.cli.output import say
from agent_reach.cli.platform_options import confirm, yes
from agent_reach.errors import InputError
from agent_reach.words import counted


@click.command("delete")
@click.argument("run_ids", nargs=-1, metavar="[RUN_ID...]")
@options.db()
@options.project
@click.option("--version", metavar="NAME", help="Only runs of this version. With no RUN_ID, all of its runs.")
@click.option("--all", "whole", is_flag=True, help="The whole project.")
@yes
def command(
    run_ids: tuple[str, ...], db: str, project: str, version: str | None, whole: bool, yes: bool
) -> None:
    """Delete runs, a version or a whole project."""
    from agent_reach.graph import Filter
    from agent_reach.redaction.redactor import storable
    from agent_reach.store.copy_and_delete import delete_project, delete_runs, delete_unfinished_copy
    from agent_reach.store.opening import existing_project, open_store

    if whole == (bool(run_ids) or version is not None):
        raise click.UsageError("Name a RUN_ID or --version, or else give --all.")
    with closing(open_store(db, create=False)) as store:
        if whole and store.is_unfinished(project):
            confirm(f"Delete the unfinished copy {project}?", yes)
            delete_unfinished_copy(store, project)
            say(f"The unfinished copy {project} is deleted")
            return
        existing_project(store, project)
        if whole:
            confirm(f"Delete project {project} and its {counted(store.count(project), 'run')}?", yes)
            say(f"Project {project} deleted, with {counted(delete_project(store, project), 'run')}")
            return
        in_version = (
            None if version is None else set(store.keys(project, Filter(versions=(storable(version),))))
        )
        keys = set() if run_ids else in_version or set()
        for run_id in map(storable, run_ids):
            found = {key for key in store.keys_of(project, run_id) if in_version is None or key in in_version}
            if not found:
                within = f" in version {version!r}" * (version is not None)
                raise InputError(f"Project {project} has no run {run_id!r}{within}. Nothing was deleted.")
            keys |= found
        # Runs that were named one by one need no question, unless an id stands for several versions.
        confirm(f"Delete {counted(len(keys), 'run')} of project {project}?", yes or len(keys) <= len(run_ids))
        say(f"Project {project}: {counted(delete_runs(store, project, sorted(keys)), 'run')} deleted")
