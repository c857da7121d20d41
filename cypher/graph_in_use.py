"""Runs a query on the graph that a project has in use, which a rebuild can change at any moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agent_reach.cypher.connection import Connection, query, staged_query


class GraphInUse:
    """Neo4j has no snapshots. So the project's generation and phase are read after each query.

    If they are as they were at some time before it, the query saw one graph, since they never come back.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._seen: dict[str, tuple[str | None, bool]] = {}

    def run(self, run: Callable[..., list[Any]], name: str, project: str, **parameters: Any) -> list[Any]:
        """`run` is the connection's `read`, or its `write` for a query that is safe to repeat."""
        if staged_query(name) == query(name):
            return run(query(name), project=project, **parameters)
        before = self._seen.get(project) or self._look(project)
        while True:
            _, is_moving = before
            rows = run((staged_query if is_moving else query)(name), project=project, **parameters)
            if (after := self._look(project)) == before:
                return rows
            before = after

    def _look(self, project: str) -> tuple[str | None, bool]:
        ((generation, phase),) = self._connection.read(query("graph_in_use"), project=project)
        self._seen[project] = seen = generation, phase == "moving"
        return seen
