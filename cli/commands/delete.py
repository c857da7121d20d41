"""agent-reach delete"""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

import click

from agent_reach.cli import options
from agent_reach.cli.output import Stages, say
from agent_reach.cli.platform_options import confirm, yes
from agent_reach.errors import InputError
from agent_reach.graph import Filter, run_key
from agent_reach.words import counted

if TYPE_CHECKING:
    from agent_reach.store.protocol import Store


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
    from agent_reach.analysis.reading import refresh
    from agent_reach.redaction.redactor import storable
    from agent_reach.store.deleting import delete_chosen, delete_project, delete_runs, delete_unfinished_copy
    from agent_reach.store.opening import existing_project, open_store

    if whole == (bool(run_ids) or version is not None):
        raise click.UsageError("Name a RUN_ID or --version, or else give --all.")
    where = Filter(versions=() if version is None else (storable(version),))
    with closing(open_store(db, create=False)) as store:
        if whole and store.is_unfinished(project):
            confirm(f"Delete the unfinished copy {project}?", yes)
            with Stages() as stages:
                delete_unfinished_copy(store, project, partial(stages.advance, "Deleting"))
            say(f"The unfinished copy {project} is deleted")
            return
        existing_project(store, project)
        if run_ids:
            keys = _keys(store, project, list(map(storable, run_ids)), where)
            # Runs that were named one by one need no question, unless an id stands for several versions.
            confirm(
                f"Delete {counted(len(keys), 'run')} of project {project}?", yes or len(keys) <= len(run_ids)
            )
            say(f"Project {project}: {counted(delete_runs(store, project, keys), 'run')} deleted")
            refresh(store, project)
            return
        runs = store.count(project, where)
        if whole:
            confirm(f"Delete project {project} and its {counted(runs, 'run')}?", yes)
        else:
            confirm(f"Delete {counted(runs, 'run')} of project {project}?", yes or not runs)
        with Stages(runs) as stages:
            progress = partial(stages.advance, "Deleting")
            runs = (
                delete_project(store, project, progress)
                if whole
                else delete_chosen(store, project, where, progress)
            )
        refresh(store, project)
    deleted = counted(runs, "run")
    say(f"Project {project} deleted, with {deleted}" if whole else f"Project {project}: {deleted} deleted")


def _keys(store: Store, project: str, run_ids: list[str], where: Filter) -> list[str]:
    found = store.pages(project).versions(run_ids, where)
    known = {run_id for run_id, _ in found}
    if missing := [run_id for run_id in run_ids if run_id not in known]:
        within = "".join(f" in version {version!r}" for version in where.versions)
        raise InputError(f"Project {project} has no run {missing[0]!r}{within}. Nothing was deleted.")
    return sorted(run_key(version, run_id) for run_id, version in found)
