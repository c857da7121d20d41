"""`untested_edit`: a coding run ends on an edit with nothing run after it."""

from __future__ import annotations

from collections.abc import Iterator

from agent_reach.actions import shell_command
from agent_reach.checks.decisions import Decisions, MadeCall
from agent_reach.checks.shell import read_command
from agent_reach.checks.verbs import name_words
from agent_reach.checks.writes import source_file
from agent_reach.model import Flag

_RUNNING = frozenset(
    "run test tests pytest exec execute build compile lint python interpreter diagnostics".split()
)


def flags(run: Decisions) -> Iterator[Flag]:
    if not any(made.nature.edited for made in run.calls):
        return
    for made in reversed(run.calls):
        if _runs_code(made):
            return
        if made.is_effect and (file := source_file(made.nature.edited)):
            text = f"Edited {file}, and ran nothing after it."
            yield Flag("untested_edit", made.decision, text, made.call.name)
            return


def _runs_code(made: MadeCall) -> bool:
    command = shell_command(made.call)
    if command is None or "edit" in made.call.name.lower():
        return not _RUNNING.isdisjoint(name_words(made.call.name))
    return read_command(command).runs_last
