"""What a person has said of a state or a finding. It is kept beside the graph, and outlives a rebuild."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Mark(NamedTuple):
    """`subject` is a state's id, with its new name as `text`, or a finding's id, with its title at the time.

    `runs` holds the keys of that finding's runs, joined by spaces, so that the mark can follow them.
    """

    subject: str
    kind: Literal["name", "ignored", "fixed"]
    text: str
    time: float
    runs: str = ""
