"""Cuts a text into chunks of 300 to 500 characters, at the best break that each has."""

from __future__ import annotations

import re

SHORTEST, LONGEST = 300, 500
_BREAKS = [re.compile(each) for each in (r"\n\n", r"[.!?]\s|[。！？\n]", r"[，；、]|\s")]


def chunks(text: str) -> list[str]:
    """Only a text under 300 characters gives a shorter chunk: a short end reaches back into the chunk before."""
    text = re.sub(r" ?\n(?: ?(\n))?\s*", r"\n\1", re.sub(r"[^\S\n]+", " ", text)).strip()
    found, start = [], 0
    while len(text) - start > LONGEST:
        end = _cut(text, start)
        found.append(text[start:end].rstrip())
        start = end + len(text[end : end + 2]) - len(text[end : end + 2].lstrip())
    if found and len(text) - start < SHORTEST:
        start = _start_of_end(text)
    return [*found, text[start:]] if text else []


def _cut(text: str, start: int) -> int:
    for pattern in _BREAKS:
        # Two characters of slack, for the white space that is stripped from a chunk's end.
        if ends := [match.end() for match in pattern.finditer(text, start + SHORTEST + 2, start + LONGEST)]:
            return ends[-1]
    return start + LONGEST


def _start_of_end(text: str) -> int:
    earliest, latest = max(0, len(text) - LONGEST), len(text) - SHORTEST
    for pattern in _BREAKS:
        ends = [match.end() for match in pattern.finditer(text, earliest, latest)]
        if starts := [end for end in ends if not text[end].isspace()]:
            return starts[-1]
    return latest
