"""Tells which encoding a text file is in."""

from __future__ import annotations

import codecs
import json
import re

# Left to choose among all that it knows, charset-normalizer takes a short Chinese file for Korean.
_LEGACY_ENCODINGS = ["gb18030", "cp1252"]


def encoding_of(sample: bytes) -> str:
    """`sample` is the file's beginning, and may end in the middle of a character."""
    encoding = json.detect_encoding(sample)
    if encoding != "utf-8" or sample.isascii() or _is_mostly_utf8(sample):
        return encoding
    from charset_normalizer import from_bytes

    whole_characters = sample.rstrip(bytes(range(0x80, 0x100)))
    match = from_bytes(whole_characters, cp_isolation=_LEGACY_ENCODINGS, threshold=1).best()
    return match.encoding if match else encoding


def _is_mostly_utf8(sample: bytes) -> bool:
    # charset-normalizer rules UTF-8 out at the first damaged byte, so one torn line would garble a whole log.
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
    damaged = len(re.findall("[\udc80-\udcff]", text))
    return not damaged or 2 * damaged <= len(re.findall("[^\x00-\x7f]", text))
