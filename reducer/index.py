"""The nearest stored vector within a group, at a cost that stops growing however large the group gets.

A group's first members are searched exactly, and few groups have more. Later ones are narrowed down by a short
sketch of each, and only the newest are kept. An answer depends on nothing but the order in which they were added.
"""

from __future__ import annotations

import hashlib
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import faiss
import numpy as np

from agent_reach.errors import EmbedderError
from agent_reach.reducer.lexical import Vectors

EXACT = 1_024
NEWEST = 65_536
"""When this many come after the exact ones, the older half of them is dropped."""

_BITS = 512
_CANDIDATES = 32
_SKETCHED_AT_ONCE = 4_096
_ROUNDING = 1e-5  # A vector's similarity to itself can fall just below 1.

# One query at a time gains nothing from threads, and threads started before a fork hang the child.
faiss.omp_set_num_threads(1)


class NearestIndex:
    def __init__(self) -> None:
        self._groups: dict[Hashable, _Group] = {}
        self._names: set[str] = set()
        self.size = 0

    def __contains__(self, name: str) -> bool:
        """Whether it was ever added, even if no search can find it now."""
        return name in self._names

    def add(self, group: Hashable, name: str, vector: Vectors) -> None:
        if group not in self._groups:
            self._groups[group] = _Group(len(vector))
        self._groups[group].add(name, vector)
        self._names.add(name)
        self.size += 1

    def group_size(self, group: Hashable) -> int:
        return self._groups[group].size if group in self._groups else 0

    def nearest(self, group: Hashable, vector: Vectors, threshold: float) -> str | None:
        """The nearest name at or above the threshold."""
        if group not in self._groups:
            return None
        similarity, name = self._groups[group].nearest(vector)
        return name if similarity >= threshold - _ROUNDING else None


class _Group:
    def __init__(self, dimensions: int) -> None:
        self.size = 0
        self._dimensions = dimensions
        self._exact = faiss.IndexFlatIP(dimensions)
        self._exact_names: list[str] = []
        self._later: list[tuple[str, Vectors]] = []
        self._sketches: Any = None

    def add(self, name: str, vector: Vectors) -> None:
        self._check(vector)
        self.size += 1
        if self.size <= EXACT:
            self._exact.add(vector[None])
            self._exact_names.append(name)
            return
        self._later.append((name, vector))
        if len(self._later) >= NEWEST:
            del self._later[: NEWEST // 2]
            self._sketches = None

    def nearest(self, vector: Vectors) -> tuple[float, str]:
        """Of two that are equally near, the earlier."""
        self._check(vector)
        similarities, rows = self._exact.search(vector[None], 1)
        best = (similarities[0, 0], self._exact_names[rows[0, 0]])
        return max(best, self._nearest_later(vector), key=lambda each: each[0]) if self._later else best

    def _nearest_later(self, vector: Vectors) -> tuple[float, str]:
        # Sketched only now, so that catching up on stored states costs little more than reading them.
        self._sketches = self._sketches or faiss.IndexBinaryFlat(_BITS)
        unsketched = self._later[self._sketches.ntotal :]
        vectors = [*(each for _, each in unsketched), vector]
        sketches = np.vstack(
            [
                _sketch(vectors[start : start + _SKETCHED_AT_ONCE])
                for start in range(0, len(vectors), _SKETCHED_AT_ONCE)
            ]
        )
        self._sketches.add(sketches[:-1])
        _, rows = self._sketches.search(sketches[-1:], min(_CANDIDATES, len(self._later)))
        candidates = [self._later[row] for row in sorted(rows[0].tolist())]
        similarities = (np.array([each for _, each in candidates]) * vector).sum(axis=1)
        nearest = similarities.argmax()
        return similarities[nearest], candidates[nearest][0]

    def _check(self, vector: Vectors) -> None:
        if len(vector) != self._dimensions:
            raise EmbedderError(
                "The embedder's vectors have changed size since the states were made: rebuild."
            )


def _sketch(vectors: Sequence[Vectors]) -> Any:
    """On which side of each of some fixed planes a vector lies. Near vectors differ in few of these bits.

    The sums are of small whole numbers, so they are exact, however many vectors are multiplied at once.
    """
    whole = np.rint(np.array(vectors) * np.float32(4_096))
    return np.packbits(whole @ _planes(whole.shape[1]) > 0, axis=1)


@lru_cache(maxsize=4)
def _planes(dimensions: int) -> Vectors:
    digest = hashlib.shake_128(b"planes").digest(dimensions * _BITS // 8)
    bits = np.unpackbits(np.frombuffer(digest, np.uint8)).reshape(dimensions, _BITS)
    return np.where(bits, np.float32(1), np.float32(-1))
