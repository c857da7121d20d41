"""`unrecovered_error`: a failed call that the run never got past."""

from __future__ import annotations

from collections.abc import Iterator

from agent_reach.checks.decisions import Decisions, MadeCall, quoted
from agent_reach.model import Flag


def flags(run: Decisions) -> Iterator[Flag]:
    """A run gets past a failed read with any later call that works, and past a failed write with a later effect.

    Each tool is flagged once, at the first of its failures that were never got past.
    """
    first: dict[str, MadeCall] = {}
    last_worked = max((made.decision for made in run.calls if made.worked), default=-1)
    last_effect = max((made.decision for made in run.calls if made.is_effect), default=-1)
    for made in run.calls:
        # A shell is used by trial and error, so there whatever works next is a way past.
        needs_effect = made.nature.writes and made.nature.basis != "verb"
        if made.decision >= (last_effect if needs_effect else last_worked) and made.failed:
            first.setdefault(made.call.name, made)
    for tool, made in first.items():
        text = f"{tool} failed with {quoted(made.answer)}, and the run never got past it."
        yield Flag("unrecovered_error", made.decision, text, tool)
