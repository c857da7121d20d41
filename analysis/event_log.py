"""The event log of a project: a row for each decision, as process-mining tools and spreadsheets read it."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from agent_reach.graph import Trajectory
from agent_reach.model import FAILED_STATUSES, Event
from agent_reach.store.bodies import unpack
from agent_reach.store.protocol import Store

# The first three have the names that XES gives the case, the activity and the time, which pm4py expects.
COLUMNS = (
    *("case:concept:name", "concept:name", "time:timestamp"),
    *("time_recorded", "decision", "agent", "state", "status", "error", "loop_repeat", "tokens", "cost"),
    *("case:run_id", "case:task_id", "case:version", "case:verdict", "case:ending"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_MICROSECONDS = 1_000_000


def event_log(store: Store, project: str, runs: Sequence[Trajectory], shown: Mapping[str, str]) -> str:
    """CSV with a byte order mark, without which Excel misreads all but ASCII. `shown` maps states to shown ones."""
    text = io.StringIO("\ufeff")
    text.seek(1)
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    by_key, uses = {run.key: run for run in runs}, Counter(run.run_id for run in runs)
    for key, body in store.bodies(project, by_key):
        run = by_key[key]
        case = f"{run.run_id} ({run.version})" if uses[run.run_id] > 1 and run.version else run.run_id
        writer.writerows(map(_as_text, (case, *row)) for row in _rows(run, unpack(body).events, shown))
    return text.getvalue()


def _rows(run: Trajectory, events: Sequence[Event], shown: Mapping[str, str]) -> Iterator[tuple[object, ...]]:
    """Tools sort a case by time, so each row's is after the one before: a millisecond after, if it had none."""
    clock = None
    for decision, (stop, step) in enumerate(zip(run.path.stops, run.path.steps, strict=False)):
        event = events[step.event]
        recorded = None if event.time is None else round(event.time * _MICROSECONDS)
        earliest = round(run.started_at * _MICROSECONDS) if clock is None else clock + 1_000
        clock = earliest if recorded is None else recorded if clock is None else max(recorded, earliest)
        failed = next((call for call in step.calls if call.status in FAILED_STATUSES), None)
        counts = [count for count in (event.input_tokens, event.output_tokens) if count is not None]
        yield (
            step.action,
            datetime.fromtimestamp(clock / _MICROSECONDS, UTC).isoformat(" ", "microseconds"),
            clock == recorded,
            decision,
            step.agent,
            shown.get(stop.state, stop.state),
            failed.status if failed else next((call.status for call in step.calls), None),
            failed and failed.error,
            max((call.repeat for call in step.looping), default=0),
            sum(counts) if counts else None,
            event.cost,
            *(run.run_id, run.task_id, run.version, run.verdict, run.ending),
        )


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))
    )
    return f"'{cell}" if is_formula else cell
