"""Users' own readers: modules with `matches(head)` and `read(file)`, which yields runs as chat JSON."""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from agent_reach.errors import InputError
from agent_reach.ingest.json_stream import Record

HEAD_BYTES = 65_536


class OwnReader(NamedTuple):
    name: str
    matches: Callable[[str], object]
    read: Callable[[TextIO], Iterable[Any]]

    def accepts(self, head: str) -> bool:
        try:
            return bool(self.matches(head))
        except Exception as error:
            raise InputError(self._failure(error)) from error

    def records(self, file: TextIO) -> Iterator[Record]:
        """Numbered from 1, in place of lines. What came before an exception is kept."""
        number = 0
        try:
            for number, run in enumerate(self.read(file), 1):
                if isinstance(run, Exception):
                    yield Record(number, "", f"{self.name}: {run}")
                else:
                    # Through JSON, so that dates and tuples arrive as they would from a file.
                    yield Record(number, json.loads(json.dumps(run, default=str)))
        except Exception as error:
            yield Record(number + 1, "", f"{self._failure(error)}, so the rest of the file is left unread")

    def _failure(self, error: Exception) -> str:
        return f"the reader {self.name} raised {type(error).__name__}: {error}"


def load_reader(source: str) -> OwnReader:
    """`source` is a path that ends in .py, or the name of an installed module."""
    is_file = source.endswith(".py")
    try:
        if is_file and (
            spec := importlib.util.spec_from_file_location(f"_reader_{Path(source).stem}", source)
        ):
            assert spec.loader
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(source)
    except Exception as error:
        raise InputError(f"Cannot load the reader {source}: {type(error).__name__}: {error}") from error
    if not all(callable(getattr(module, name, None)) for name in ("matches", "read")):
        raise InputError(f"The reader {source} must define matches(head) and read(file).")
    return OwnReader(Path(source).name if is_file else source, module.matches, module.read)
