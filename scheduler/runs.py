"""Takes users' runs, as chat JSON or as paths, through the one reader."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agent_reach.errors import InputError
from agent_reach.ingest.json_stream import Record
from agent_reach.ingest.reading import Reading, start_reading
from agent_reach.model import Addition, Run

Source = str | os.PathLike[str] | Mapping[str, Any]


def read_all(reading: Reading, sources: Source | Iterable[Source]) -> Iterator[Addition]:
    listed = [sources] if isinstance(sources, str | os.PathLike | Mapping) else list(sources)
    yield from reading.paths(each for each in listed if isinstance(each, str | os.PathLike))
    chats = [each for each in listed if not isinstance(each, str | os.PathLike)]
    yield from reading.records((Record(number, chat) for number, chat in enumerate(chats, 1)), "runs")


def read_one(chat: Mapping[str, Any]) -> Run:
    reading = start_reading()
    runs = [item for item in reading.records([Record(1, chat)], "run") if isinstance(item, Run)]
    if len(runs) != 1:
        cause = reading.rejections[0].cause if reading.rejections else f"it holds {len(runs)} runs"
        raise InputError(f"The run cannot be read: {cause}")
    return runs[0]
