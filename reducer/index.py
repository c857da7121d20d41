"""The nearest stored vector within a group, by an exact FAISS index for each group."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import faiss

from agent_reach.errors import EmbedderError
from agent_reach.reducer.lexical import Vectors

_ROUNDING = 1e-5  # A vector's similarity to itself can fall just below 1.

# One query at a time gains nothing from threads, and threads started before a fork hang the child.
faiss.omp_set_num_threads(1)


class NearestIndex:
    def __init__(self) -> None:
        self._groups: dict[Hashable, tuple[Any, list[str]]] = {}
        self.size = 0

    def add(self, group: Hashable, name: str, vector: Vectors) -> None:
        if group not in self._groups:
            self._groups[group] = (faiss.IndexFlatIP(len(vector)), [])
        index, names = self._groups[group]
        index.add(vector[None])
        names.append(name)
        self.size += 1

    def group_size(self, group: Hashable) -> int:
        return len(self._groups[group][1]) if group in self._groups else 0

    def nearest(self, group: Hashable, vector: Vectors, threshold: float) -> str | None:
        """The nearest name at or above the threshold."""
        if group not in self._groups:
            return None
        index, names = self._groups[group]
        if index.d != len(vector):
            raise EmbedderError(
                "The embedder's vectors have changed size since the states were made: rebuild."
            )
        similarities, rows = index.search(vector[None], 1)
        return names[rows[0, 0]] if similarities[0, 0] >= threshold - _ROUNDING else None
