"""Draws what was explored as a NetworkX graph, only when someone asks to see it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent_reach.scheduler.action import after, can_run
from agent_reach.scheduler.conditions import holds
from agent_reach.scheduler.problem import SearchProblem
from agent_reach.scheduler.search import Move, SearchLabel, trail
from agent_reach.scheduler.state import Key, ModelError, State

if TYPE_CHECKING:
    import networkx as nx

_Edge = tuple[State, Move, State]


class Explored:
    def __init__(self, problem: SearchProblem) -> None:
        self._problem = problem
        self._starts: dict[Key, State] = {}
        self._expanded: dict[tuple[Key, int, int], _Edge] = {}
        self._latest: tuple[State, Sequence[SearchLabel], Sequence[Sequence[Move]]] | None = None
        self._drawn: nx.MultiDiGraph | None = None

    def note(self, start: State, labels: Sequence[SearchLabel], paths: Sequence[Sequence[Move]]) -> None:
        self._latest, self._drawn = (start, labels, paths), None

    def expand(self, start: State, max_steps: int) -> None:
        problem, self._drawn = self._problem, None
        frontier = {self._key(start): start}
        self._starts |= frontier
        seen = set(frontier)
        for _ in range(max_steps):
            reached = {}
            for key, state in frontier.items():
                for index, action in enumerate(problem.actions):
                    if action.fail_rate < 1 and can_run(action, state):
                        for outcome, (share, _) in enumerate(action._results):
                            result = after(action, outcome, state)
                            self._expanded[key, index, outcome] = (state, Move(index, outcome, share), result)
                            if (target := self._key(result)) not in seen:
                                seen.add(target)
                                reached[target] = result
                if len(seen) > problem.scope.max_states:
                    raise ModelError(
                        f"Over {problem.scope.max_states:,} states lie within {max_steps} steps. "
                        "Expand fewer steps, or raise max_states."
                    )
            if not (frontier := reached):
                break

    def graph(self) -> nx.MultiDiGraph:
        import networkx as nx

        if self._drawn is None:
            problem, graph = self._problem, nx.MultiDiGraph()

            def add(state: State) -> Key:
                if (key := self._key(state)) not in graph:
                    is_goal = all(holds(each, state) for each in problem.goal)
                    graph.add_node(key, state=state, goal=is_goal)
                return key

            for state in (*self._starts.values(), *(self._latest or ())[:1]):
                add(state)
            for source, move, target in (*self._expanded.values(), *self._searched()):
                name, cost = problem.actions[move.action].name, problem.cost(move)
                graph.add_edge(
                    add(source), add(target), name, action=name, weight=cost, chance=problem.chance(move)
                )
            self._drawn = graph
        return self._drawn

    def _searched(self) -> list[_Edge]:
        """The search keeps only what bears on the goal, so its moves are played again on whole states."""
        if self._latest is None:
            return []
        start, labels, paths = self._latest
        edges: dict[tuple[Key, Move], _Edge] = {}
        for path in (*(trail(label)[::-1] for label in labels), *paths):
            state = start
            for move in path:
                if (step := (self._key(state), move)) not in edges:
                    edges[step] = (
                        state,
                        move,
                        after(self._problem.actions[move.action], move.outcome, state),
                    )
                state = edges[step][2]
        return list(edges.values())

    def _key(self, state: State) -> Key:
        return state.canonical_key(records=self._problem.scope.records, alike=self._problem.scope.alike)
