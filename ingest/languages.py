"""Picks the embedder for a new project from the language of its first runs."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import islice

from agent_reach.model import Run
from agent_reach.reducer.embedders import LEXICAL, MULTILINGUAL_MODEL

SAMPLED_RUNS = 200
_MESSAGES_A_RUN = 12
_START = 300
_WORD = re.compile(r"[^\W\d_]+")
_NOT_LATIN = re.compile(r"(?![\u0000-\u024f\u1e00-\u1eff])[^\W\d_]")
_ENGLISH = frozenset(
    "the and is are was to of for with that this you your my it have has can what please not be i".split()
)
# The commonest words of Spanish, Portuguese, French, Italian, German, Dutch, Polish, Turkish, Indonesian and
# Vietnamese that are no words in English.
_OTHER = frozenset(
    "el la los las que por para una es está mi su de en y não uma você meu com foi é le les des est une je vous "
    "pas et mon votre il di che è sono mio der das und ist nicht ich sie ein eine mit wurde meine het een ik "
    "niet van nie się jest na bir bu için ve yang dan saya tidak anda của và là không tôi bạn".split()
)


def embedder_for(runs: Iterable[Run]) -> str | None:
    """None where the default will do, since at least half of what users and agents said is English."""
    foreign = counted = 0
    for run in runs:
        said = (
            event.content for event in run.events if event.content and event.role in ("user", "assistant")
        )
        for text in islice(said, _MESSAGES_A_RUN):
            if (is_foreign := _is_foreign(text[:_START])) is not None:
                foreign, counted = foreign + is_foreign, counted + 1
    if 2 * foreign <= counted:
        return None
    is_installed = find_spec("sentence_transformers") is not None
    logging.getLogger("agent_reach").warning(
        "Most of this text is not English, so the new project uses the embedder %s. %s",
        MULTILINGUAL_MODEL if is_installed else LEXICAL,
        "Pass --embed-model to choose another."
        if is_installed
        else "For one that knows paraphrases: pip install 'agent-reachability[sentence-transformers]'.",
    )
    return MULTILINGUAL_MODEL if is_installed else LEXICAL


def _is_foreign(text: str) -> bool | None:
    """None where the text does not show its language. A Chinese character says as much as several letters."""
    words = _WORD.findall(text.lower())
    if not text.isascii() and 4 * len(_NOT_LATIN.findall(text)) > sum(map(len, words)):
        return True
    english, other = (sum(word in common for word in words) for common in (_ENGLISH, _OTHER))
    return other > max(english, 1) if english or other > 1 else None
