"""Finds secrets and personal data in text, in linear time.

Every pattern in this folder starts on a literal or at the edge of a token, and every repetition that can fail
is bounded or possessive. That is what keeps the time linear, so hold new patterns to it.
"""

from __future__ import annotations

from collections.abc import Iterator

from agent_reach.redaction.named import named_secrets
from agent_reach.redaction.numbers import personal_numbers
from agent_reach.redaction.shapes import SecretRange, addresses, keys, passwords_in_commands

_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def find_secrets(text: str) -> Iterator[SecretRange]:
    """Ranges may overlap, and come in no order. Of two that are the same, the first has the better kind."""
    # str.lower() can change the length of non-ASCII text, which would shift every offset.
    lower = text.lower()
    if len(lower) != len(text):
        lower = text.translate(_ASCII_LOWER)
    yield from keys(text, lower)
    yield from passwords_in_commands(text, lower)
    if "@" in text or "%40" in text:
        yield from addresses(text)
    for start, end in named_secrets(text, lower):
        yield start, end, "secret"
    yield from personal_numbers(text)
