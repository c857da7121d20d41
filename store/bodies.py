"""How a redacted run is kept: as compressed chat JSON, with a digest to tell whether it has changed."""

from __future__ import annotations

import hashlib
import json
import zlib

from agent_reach.chat import run_from_chat, run_to_chat
from agent_reach.model import Run
from agent_reach.redaction.redactor import PLACEHOLDER
from agent_reach.values import compact_json


def pack(run: Run) -> tuple[str, bytes]:
    """The digest and the body. Verdicts are stored apart, so they are in neither."""
    record = run_to_chat(run, arguments_as_text=False)
    record.pop("success", None)
    record.pop("verdicts", None)
    text = compact_json(record)
    # Placeholders are numbered for the digest, so a run redacted with another key is still the same run.
    numbers: dict[str, int] = {}
    keyless = PLACEHOLDER.sub(lambda match: f"[{numbers.setdefault(match[0], len(numbers))}]", text)
    return hashlib.sha256(keyless.encode()).hexdigest()[:32], _compress(text.encode())


def unpack(body: bytes) -> Run:
    return run_from_chat(json.loads(zlib.decompress(body)))


def _compress(data: bytes) -> bytes:
    # For a small run, clearing zlib's usual tables takes as long as compressing it.
    window, memory = (14, 6) if len(data) < 2**14 else (zlib.MAX_WBITS, zlib.DEF_MEM_LEVEL)
    compressor = zlib.compressobj(1, zlib.DEFLATED, window, memory)
    return compressor.compress(data) + compressor.flush()
