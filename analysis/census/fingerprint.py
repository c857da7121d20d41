"""Tells whether something stored was worked out by this very code."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path

from agent_reach import analysis, checks, reducer


@cache
def code_fingerprint() -> str:
    """Counts and findings rest on many rules. So any change to them, however small, has them worked out again."""
    digest = hashlib.sha256()
    for package in (analysis, checks, reducer):
        for file in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
