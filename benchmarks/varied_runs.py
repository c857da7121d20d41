"""Makes as many runs as are wanted from a few corpora, with tasks and paths of their own."""

from __future__ import annotations

import gzip
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from measuring import corpus

Record = dict[str, Any]
START, DAY = 1_780_000_000, 86_400
DAYS = 30


class VariedRuns:
    """Workbench has writes, expected calls and sure causes. Intercode-sql has long runs, loops and errors."""

    def __init__(self) -> None:
        self._chance = random.Random(1)
        self._tasks: defaultdict[str, list[Record]] = defaultdict(list)
        self._decisions: defaultdict[str, list[list[Record]]] = defaultdict(list)
        for name in ("intercode-sql", "workbench"):
            for file in sorted(corpus(name).glob("*.jsonl.gz")):
                for run in map(json.loads, gzip.decompress(file.read_bytes()).splitlines()):
                    self._tasks[f"{name}/{run['task_id']}"].append(run)
                    self._decisions[run["version"]] += _decisions(run["messages"])[1:-1]
        self._numbers = count()
        self._made: list[tuple[str, str]] = []

    def new_tasks(self) -> Iterator[Record]:
        """Without end: each task has every trial of a real one, varied."""
        for number in count():
            like = self._chance.choice(list(self._tasks))
            self._made.append((f"task-{number}", like))
            yield from (self._varied(run, f"task-{number}") for run in self._tasks[like])

    def new_trials(self, runs: int, tasks: int) -> list[Record]:
        """One more trial each, of some of the first tasks."""
        chosen = self._chance.sample(self._made[:tasks], runs)
        return [self._varied(self._chance.choice(self._tasks[like]), task) for task, like in chosen]

    def _varied(self, run: Record, task: str) -> Record:
        """Up to three of its decisions are dropped, or taken from other runs of its version."""
        opening, *decisions = _decisions(run["messages"])
        for _ in range(self._chance.randrange(4)):
            place = self._chance.randrange(max(1, len(decisions)))
            if len(decisions) > 2 and self._chance.random() < 0.5:
                del decisions[place]
            else:
                decisions.insert(place, self._chance.choice(self._decisions[run["version"]]))
        return run | {
            "run_id": f"run-{next(self._numbers)}",
            "task_id": task,
            "started_at": START + self._chance.uniform(0, DAYS * DAY),
            "messages": [message for part in (opening, *decisions) for message in part],
        }


def _decisions(messages: list[Record]) -> list[list[Record]]:
    """What opens the run, and then each decision with its results."""
    parts: list[list[Record]] = [[]]
    for message in messages:
        parts += [[]] * (message["role"] == "assistant")
        parts[-1].append(message)
    return parts
