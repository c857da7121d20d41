"""Figures about the runs as a whole: pass^k, and what loops and failures cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import comb
from statistics import fmean

from agent_reach.analysis.view import View
from agent_reach.graph import Spend, Trace

_LARGEST_K = 20


def pass_k(traces: Sequence[Trace]) -> dict[int, float]:
    """The chance that k trials of a task all succeed, over the tasks with k or more. Empty without repeats."""
    trials: defaultdict[tuple[str | None, str], list[bool]] = defaultdict(list)
    for trace in traces:
        if trace.task_id is not None and trace.verdict != "unknown":
            trials[trace.version, trace.task_id].append(trace.verdict == "success")
    most = min(_LARGEST_K, max(map(len, trials.values()), default=0))
    return {
        k: fmean(comb(sum(done), k) / comb(len(done), k) for done in trials.values() if len(done) >= k)
        for k in range(1, most + 1)
        if most > 1
    }


def spending(view: View) -> dict[str, Spend]:
    """In all runs, in failed runs, and on the repeats of stuck loops."""
    failed = (trace for trace, failed in zip(view.traces, view.outcomes.failed, strict=True) if failed)
    return {
        "all": total_spend(trace.spend for trace in view.traces),
        "failures": total_spend(trace.spend for trace in failed),
        "loops": total_spend(trace.loop_spend for trace in view.traces),
    }


def total_spend(spends: Iterable[Spend]) -> Spend:
    columns = ([part for part in column if part is not None] for column in zip(Spend(), *spends, strict=True))
    return Spend._make(sum(column) if column else None for column in columns)
