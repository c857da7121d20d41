"""Which findings a page shows at once, and which it folds away."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from agent_reach.analysis.findings.finding import Finding
from agent_reach.words import counted

_OPEN = 5
_OPEN_AFTER_CAUSES = 3


class FindingGroup(NamedTuple):
    """`places` index the findings. With `folded`, the group is closed, and that is its label."""

    places: list[int]
    heading: str | None = None
    folded: str | None = None


def finding_groups(findings: Sequence[Finding]) -> Iterator[FindingGroup]:
    """Small causes are many, so the best of the other findings are not left beneath them."""
    yield FindingGroup(list(range(min(_OPEN, len(findings)))))
    has_others = any(not finding.sure for finding in findings[:_OPEN])
    for (is_sure, is_lead), group in groupby(
        range(_OPEN, len(findings)), lambda at: (findings[at].sure, findings[at].lead)
    ):
        places = list(group)
        if not is_sure and not is_lead and not has_others:
            yield FindingGroup(places[:_OPEN_AFTER_CAUSES], heading="Flags, defects and significant suspects")
            places = places[_OPEN_AFTER_CAUSES:]
        if places:
            noun = "smaller sure cause" if is_sure else "lead" if is_lead else "smaller finding"
            yield FindingGroup(places, folded=counted(len(places), noun))
