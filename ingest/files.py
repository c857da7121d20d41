"""Finds the files behind paths, and opens each as text whatever its compression and encoding."""

from __future__ import annotations

import gzip
import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TextIO

from agent_reach.encodings import encoding_of
from agent_reach.errors import InputError

STANDARD_INPUT = "-"
_SAMPLE = 1 << 20
_log = logging.getLogger("agent_reach")


class InputFile(NamedTuple):
    """A file on disk or in an archive. One that `is_named` was given itself, not found in a folder."""

    name: str
    open: Callable[[], AbstractContextManager[io.BufferedReader[Any]]]
    is_named: bool = False
    is_member: bool = False


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Room:
    """Counts the bytes that an archive has unpacked to, and refuses to go past a limit."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0

    def take(self, size: int) -> None:
        self.used += size
        if self.used > self.limit:
            raise InputError(
                f"the archive unpacks to more than its limit of {self.limit / 2**20:,.0f} MB: "
                "unpack it yourself, or send it in parts"
            )


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[InputFile]:
    """Each file once, in an order that does not depend on the order given. Hidden files are left out."""
    found: dict[str, str] = {}
    named = set()
    for given in [os.fspath(path) for path in paths]:
        if given == STANDARD_INPUT:
            found[given] = given
            named.add(given)
        elif not os.path.exists(given):  # noqa: PTH110 - unlike Path.exists, it never raises
            raise InputError(f"{given}: no such file or folder")
        else:
            named.add(os.path.realpath(given))
            for file in _walk(given) if Path(given).is_dir() else [Path(given)]:
                found.setdefault(str(file.resolve()), str(file))
    return [InputFile(found[real], partial(open_bytes, found[real]), real in named) for real in sorted(found)]


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _walk(folder: str) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_hidden(name)]
        files = (Path(parent, name) for name in names if not is_hidden(name))
        yield from filter(Path.is_file, files)


@contextmanager
def open_bytes(name: str) -> Iterator[io.BufferedReader[Any]]:
    """The file's content, unzipped. `peek` shows its first megabyte."""
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if name == STANDARD_INPUT else stack.enter_context(Path(name).open("rb"))
        except OSError as error:
            raise InputError(f"cannot open it: {error.strerror}") from None
        yield unzipping(raw)


def unzipping(raw: Readable, room: Room | None = None) -> io.BufferedReader[Any]:
    """What gzip unpacks is taken from `room`."""
    stream = buffered(raw)
    return buffered(gzip.GzipFile(fileobj=stream), room) if stream.peek(2).startswith(b"\x1f\x8b") else stream


def buffered(raw: Readable, room: Room | None = None) -> io.BufferedReader[Any]:
    return io.BufferedReader(_Filling(raw, room), _SAMPLE)


def as_text(stream: io.BufferedReader[Any], name: str) -> TextIO:
    encoding = encoding_of(stream.peek(_SAMPLE))
    if not encoding.startswith("utf"):
        _log.warning(
            "%s is not UTF-8, so it is read as %s. Save it as UTF-8 if that is wrong.", name, encoding
        )
    return io.TextIOWrapper(stream, encoding, errors="replace")


class _Filling(io.RawIOBase):
    """Fills each read, and hands over what came before a damaged spot in a packed file ahead of the error."""

    def __init__(self, source: Readable, room: Room | None) -> None:
        self._room = room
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
        except InputError:
            raise
        except Exception as error:  # Each method of compression has errors of its own.
            self._error = error
        if self._room:
            self._room.take(size)
        if self._error and not size:
            raise InputError(f"the file is cut off or damaged here: {self._error}")
        return size
