"""agent-reach proposals"""

from __future__ import annotations

import getpass

import click

from agent_reach.cli import options
from agent_reach.cli.output import say
from agent_reach.words import counted


@click.command("proposals")
@options.paths(required=False)
@click.option(
    "--registry",
    "file",
    required=True,
    type=click.Path(exists=True, dir_okay=False),
    envvar="AGENT_REACH_REGISTRY",
    show_envvar=True,
    help="The file of your agent's registry.",
)
@options.db(required=False)
@options.project
@options.embed_model
@click.option("--refresh", is_flag=True, help="Make the proposals again, from the database.")
@click.option("--version", metavar="NAME", help="Make them only from runs of this version.")
@click.option("--accept", metavar="ID", multiple=True, help="Write this proposal to the registry.")
@click.option("--undo", metavar="ID", multiple=True, help="Take back an accepted proposal.")
@click.option("--by", metavar="NAME", help="Who accepts. Defaults to your login name.")
def command(
    paths: tuple[str, ...],
    file: str,
    db: str | None,
    project: str,
    embed_model: str | None,
    refresh: bool,
    version: str | None,
    accept: tuple[str, ...],
    undo: tuple[str, ...],
    by: str | None,
) -> None:
    """List, accept or undo proposed changes to a registry. With PATH, make them from those runs first."""
    from agent_reach.runtime import Optimizer, Registry

    registry = Registry(file)
    optimizer = Optimizer(registry)
    if paths or refresh:
        optimizer.propose(
            paths, db=None if paths else db, project=project, version=version, embed_model=embed_model
        )
    with registry._records.changing():
        for name in undo:
            optimizer.undo(name)
        for name in accept:
            optimizer.accept(name, by=by or getpass.getuser())
    for each in (pending := optimizer.pending()):
        say(f"{each.id}  {each.title}")
        layer = f"{each.layer} layer; " if each.layer else ""
        runs = f"{counted(len(each.run_ids), 'run')}, {each.failures:,} failed"
        say(f"{'':13}{layer}{runs}, such as {', '.join(each.run_ids[:2])}")
    if not pending:
        say("No proposal is pending.")
    for each in optimizer.accepted():
        say(f"{each.id}  Accepted by {each.accepted_by}: {each.title}")
    if unused := registry.unused():
        say(f"Unused for two weeks: {', '.join(each.tool for each in unused)}")
