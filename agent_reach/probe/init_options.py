"""What was given to `init`, and the hidden file in which a session folder keeps it for `analyze`."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from agent_reach.model import Flag

CHOICES_FORMAT_VERSION = 1
CHOICES_FILES = ".project-*.json"


@dataclass(frozen=True, slots=True)
class ProbeChoices:
    store: str
    project: str | None = None
    version: str | None = None
    embed_model: str | None = None
    threshold: float | None = None
    redact: tuple[str, ...] = ()
    on_flag: Callable[[Flag], object] | None = None
    loop_repeats: int | None = None

    @property
    def project_name(self) -> str:
        return self.project or "default"

    @property
    def slug(self) -> str:
        """The project's name as part of a file's name. Different projects get different slugs."""
        name = self.project_name
        plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:40].strip("_-")
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
        return name if plain == name else f"{plain or 'project'}_{digest}"

    @property
    def file_name(self) -> str:
        return CHOICES_FILES.replace("*", self.slug)

    def to_json(self) -> bytes:
        kept = {"project": self.project, "embed_model": self.embed_model, "threshold": self.threshold}
        return json.dumps({"format_version": CHOICES_FORMAT_VERSION, **kept}).encode() + b"\n"
