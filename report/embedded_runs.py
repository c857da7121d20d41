"""Lets the counts in a standalone file open their runs, with no server to ask."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from agent_reach.report.run_sets import RunSets


class EmbeddedRuns:
    """Templates call it as `opens`. It notes the sets that they name, and static/runs.js lists their runs."""

    def __init__(self, sets: RunSets) -> None:
        self._sets = sets
        self._named: set[str] = set()

    def __call__(self, among: Sequence[str]) -> Markup:
        self._named.update(name.lstrip("!") for name in among)
        return Markup('href="#" data-among="{}"').format(json.dumps(list(among)))

    def data(self) -> dict[str, Any]:
        """Call it last. A set holds the steps from each of its runs to the next, which are short to write."""
        view, sets = self._sets.view, {name: self._sets.get(name) for name in sorted(self._named)}
        causes = list(dict.fromkeys(cause.text if cause else "" for cause in view.causes))
        numbers = {text: number for number, text in enumerate(causes)}
        return {
            "runs": [
                [
                    run.run_id,
                    run.task_id,
                    run.version,
                    run.verdict,
                    run.ending,
                    numbers[cause.text if cause else ""],
                ]
                for run, cause in zip(view.trajectories, view.causes, strict=True)
            ],
            "causes": causes,
            "sets": {
                name: [each.words, np.diff(each.runs, prepend=0).tolist()] for name, each in sets.items()
            },
        }
