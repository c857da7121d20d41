"""Finds the files behind paths, and opens each as text whatever its compression and encoding."""

from __future__ import annotations

import gzip
import io
import logging
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from agent_reach.encodings import encoding_of
from agent_reach.errors import InputError

STANDARD_INPUT = "-"
_SAMPLE = 1 << 20
_log = logging.getLogger("agent_reach")


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Each file once, in an order that does not depend on the order given. Hidden files are left out."""
    found: dict[str, str] = {}
    for given in [os.fspath(path) for path in paths]:
        if given == STANDARD_INPUT:
            found[given] = given
        elif not os.path.exists(given):  # noqa: PTH110 - unlike Path.exists, it never raises
            raise InputError(f"{given}: no such file or folder")
        else:
            for file in _walk(given) if Path(given).is_dir() else [Path(given)]:
                found.setdefault(str(file.resolve()), str(file))
    return [found[real] for real in sorted(found)]


def _walk(folder: str) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, files)


@contextmanager
def open_bytes(name: str) -> Iterator[io.BufferedReader[Any]]:
    """The file's content, unzipped. `peek` shows its first megabyte."""
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if name == STANDARD_INPUT else stack.enter_context(Path(name).open("rb"))
        except OSError as error:
            raise InputError(f"cannot open it: {error.strerror}") from None
        stream = io.BufferedReader(_Filling(raw), _SAMPLE)
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(_Filling(gzip.GzipFile(fileobj=stream)), _SAMPLE)
        yield stream


def as_text(stream: io.BufferedReader[Any], name: str) -> TextIO:
    encoding = encoding_of(stream.peek(_SAMPLE))
    if not encoding.startswith("utf"):
        _log.warning(
            "%s is not UTF-8, so it is read as %s. Save it as UTF-8 if that is wrong.", name, encoding
        )
    return io.TextIOWrapper(stream, encoding, errors="replace")


class _Filling(io.RawIOBase):
    """Fills each read, and hands over what came before a damaged spot in a gzip file ahead of the error."""

    def __init__(self, source: IO[bytes] | gzip.GzipFile) -> None:
        self._read = getattr(source, "read1", source.read)
        self._error: Exception | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        try:
            while not self._error and size < len(buffer) and (piece := self._read(len(buffer) - size)):
                buffer[size : size + len(piece)] = piece
                size += len(piece)
        except (EOFError, OSError, zlib.error) as error:
            self._error = error
        if self._error and not size:
            raise InputError(f"the file is cut off or damaged here: {self._error}")
        return size
