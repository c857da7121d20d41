"""Some runs as arrays: a row for each, a row for each of their stops, and the runs that hold each trait."""

from __future__ import annotations

import hashlib
import io
import json
import uuid
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Trait = tuple[str, ...]
"""Something that a run has, with a number: where it first has it, or how often. Its first part is its kind."""
Columns = Mapping[str, NDArray[Any]]

WORD_COLUMNS = frozenset({"version", "state", "action", "tools"})
"""These hold places in a list of words."""


def hashed(*parts: object) -> int:
    """Never 0, which stands for nothing."""
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest()) or 1


def narrowed(numbers: NDArray[Any]) -> NDArray[Any]:
    """In the smallest type that holds them. None is negative."""
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))))


def spans(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int32]:
    """Each start and the places after it, `lengths` in all, end to end."""
    ends = np.cumsum(lengths, dtype=np.intp)
    places = np.repeat((starts - (ends - lengths)).astype(np.int32), lengths)
    places += np.arange(len(places), dtype=np.int32)
    return places


@dataclass(frozen=True, eq=False)
class Block:
    """Traits are kept as hashes, sorted. Trait i has the `holders` and `numbers` from `starts[i]` to the next start.

    `named` spells out some of them. `run_ids` is a JSON list, which is seldom needed and so is left unparsed.
    """

    rows: Columns
    stops: Columns
    traits: NDArray[np.uint64]
    starts: NDArray[Any]
    holders: NDArray[Any]
    numbers: NDArray[Any]
    words: Sequence[str] = ()
    named: Sequence[Trait] = ()
    run_ids: str = "[]"
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __len__(self) -> int:
        return len(self.rows["key"])

    def entries(self, traits: NDArray[np.uint64]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Where the holders of each trait begin, and where they end."""
        return self.starts[self.traits.searchsorted(traits)], self.starts[
            self.traits.searchsorted(traits, "right")
        ]

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _POSTINGS}
        for part in ("rows", "stops"):
            arrays |= {f"{part}.{name}": column for name, column in getattr(self, part).items()}
        text = json.dumps([self.words, self.named, self.run_ids]).encode()
        np.savez(file := io.BytesIO(), text=np.frombuffer(text, np.uint8), **arrays)
        return zlib.compress(file.getbuffer(), 1)

    @classmethod
    def from_bytes(cls, name: str, body: bytes) -> Block:
        arrays = dict(np.load(io.BytesIO(zlib.decompress(body)), allow_pickle=False))
        words, named, run_ids = json.loads(arrays["text"].tobytes())
        rows, stops = (
            {key.removeprefix(part): column for key, column in arrays.items() if key.startswith(part)}
            for part in ("rows.", "stops.")
        )
        traits, starts, holders, numbers = (arrays[each] for each in _POSTINGS)
        return cls(
            rows, stops, traits, starts, holders, numbers, words, list(map(tuple, named)), run_ids, name
        )


_POSTINGS = ("traits", "starts", "holders", "numbers")


def postings(traits: NDArray[np.uint64], holders: NDArray[Any], numbers: NDArray[Any]) -> dict[str, Any]:
    """Those fields of a block, from one entry for each trait of each run."""
    order = np.argsort(traits, kind="stable")
    distinct, starts = np.unique(traits[order], return_index=True)
    arrays = (np.append(starts, len(order)), holders[order], numbers[order])
    return dict(zip(_POSTINGS, (distinct, *map(narrowed, arrays)), strict=True))


def gathered(held: Iterable[Mapping[Trait, int]], named_kinds: Container[str] | None) -> dict[str, Any]:
    """As `postings`, with `named` too, from each run's traits. With no `named_kinds`, all are spelled out."""
    places: defaultdict[Trait, int] = defaultdict()
    places.default_factory = places.__len__
    traits: list[int] = []
    numbers: list[int] = []
    lengths = []
    for own in held:
        traits += map(places.__getitem__, own)
        numbers += own.values()
        lengths.append(len(own))
    hashes = np.array([hashed(*trait) for trait in places], np.uint64)[traits]
    holders = np.repeat(np.arange(len(lengths)), lengths)
    named = [trait for trait in places if named_kinds is None or trait[0] in named_kinds]
    return postings(hashes, holders, np.array(numbers, np.int64)) | {"named": named}
