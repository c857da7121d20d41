"""Finds and cleans what was stored under weaker redaction rules: an earlier release's, or before a pattern was added."""

from __future__ import annotations

import uuid
import zlib
from collections.abc import Iterator

from agent_reach.ingest.spans.packing import pack_spans, unpack_spans
from agent_reach.ingest.spans.span import SpanRedactor
from agent_reach.redaction.fingerprint import redact_run
from agent_reach.redaction.redactor import Redactor
from agent_reach.store.bodies import unpack
from agent_reach.store.bundles import LOOSE, Bundle, BundleReader
from agent_reach.store.protocol import Store

_BATCH = 500


def runs_with_secrets(store: Store, project: str, redactor: Redactor) -> list[str]:
    """The ids of the stored runs in which these rules would hide something more."""
    found = []
    for _, body in store.bodies(project, store.keys(project)):
        run = unpack(body)
        clean = redact_run(redactor, run)
        if clean != run and repr(clean).count("[redacted-") > repr(run).count("[redacted-"):
            found.append(run.run_id)
    return found


def cleaned_bundles(bundles: BundleReader, keys: list[str], redactor: Redactor) -> Iterator[list[Bundle]]:
    """In batches, the stored spans of these runs and of no run, where redacting them again changes them."""
    spans = SpanRedactor(redactor)
    runs = [LOOSE, *keys]
    for start in range(0, len(runs), _BATCH):
        changed = []
        for bundle in bundles.find("run", runs[start : start + _BATCH]):
            before = unpack_spans(zlib.decompress(bundle.body).decode())
            if (after := list(map(spans.span, before))) != before:
                body = zlib.compress(pack_spans(after).encode())
                changed.append(bundle._replace(stamp=uuid.uuid4().hex, body=body))
        yield changed
