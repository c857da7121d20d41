"""Options of the commands that use the queue or remove data."""

from __future__ import annotations

import click

broker = click.option(
    "--broker",
    envvar="AGENT_REACH_BROKER",
    show_envvar=True,
    metavar="URL",
    help="The queue, as redis://:PASSWORD@HOST:PORT. By default the one in .agent-reach/env.",
)
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def confirm(question: str, yes: bool) -> None:
    """With nobody to answer, it is bad usage, not a failed gate."""
    try:
        agreed = yes or click.confirm(question, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        raise click.UsageError("Nothing was deleted. Pass --yes to go ahead without being asked.")
