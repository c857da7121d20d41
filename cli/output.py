"""What commands print and write. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from tqdm import tqdm

from agent_reach.errors import InputError

if TYPE_CHECKING:
    from agent_reach.ingest.reading import Rejection

# Text from runs must not be able to steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    click.echo(_CONTROL.sub("\ufffd", text))


def note(text: str) -> None:
    tqdm.write(_CONTROL.sub("\ufffd", text), file=sys.stderr)


def progress_bar(doing: str) -> tqdm[Any]:
    """Shown only on a terminal."""
    return tqdm(desc=doing, unit=" runs", disable=None, leave=False)


class Stages(AbstractContextManager["Stages"]):
    """Progress through named stages: a running count on a terminal, and elsewhere a line for each stage."""

    def __init__(self) -> None:
        self._stage = ""
        self._bar: tqdm[Any] | None = None

    def advance(self, stage: str, runs: int) -> None:
        if stage != self._stage or self._bar is None:
            self.__exit__()
            self._stage, self._bar = stage, progress_bar(stage)
            if self._bar.disable:
                note(f"{stage}...")
        self._bar.update(runs)

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def refuse_overwriting(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    read = {Path(name).resolve() for name in inputs if name and name != "-"}
    for name in outputs:
        if name and Path(name).resolve() in read:
            raise InputError(f"Writing {name} would overwrite an input. Name another file.")


def write_text(path: str | Path, text: str) -> None:
    """`-` is standard output."""
    if str(path) == "-":
        sys.stdout.buffer.write(text.encode(errors="replace"))
        return
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def write_json(path: str | Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False) + "\n")


def set_aside(rejections: Iterable[Rejection], path: str | None, beside: str | None = None) -> None:
    """Keep rejected records at `path`, or else next to the file `beside`, or else in the working folder."""
    lines = [json.dumps(asdict(rejection), ensure_ascii=False) + "\n" for rejection in rejections]
    if lines:
        is_file = beside and beside != "-" and "://" not in beside
        path = (
            path or f"{Path(beside).with_suffix('') if beside and is_file else 'agent-reach'}.rejected.jsonl"
        )
        write_text(path, "".join(lines))
        note(f"{len(lines):,} rejected record{'s' * (len(lines) > 1)} set aside, redacted, in {path}")
