"""The flags that can be told while a run is still going: a stuck loop, a call as text and an invented argument."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from agent_reach.checks import call_as_text, invented_argument
from agent_reach.checks.decisions import Decisions, read_decisions
from agent_reach.checks.loops import stuck_loops
from agent_reach.checks.results import ResultReader
from agent_reach.checks.writes import WriteRules
from agent_reach.model import Event, Flag, Run

LIVE_REPEATS = 5
"""More than in a finished run, since a loop cannot yet be told from polling."""
_EVENTS_PER_REPEAT = 40
_WRITES = WriteRules()


class RunWatch:
    """Follows one run as it grows. A look reads the new events and a fixed number before them, so its cost is linear."""

    def __init__(self, loop_repeats: int = LIVE_REPEATS) -> None:
        self._repeats = loop_repeats
        self._start = self._decisions_before = 0
        self._seen, self._seen_until = invented_argument.Seen(), 0
        self._tools_seen = 0
        self._has_request = False
        self._told: set[Hashable] = set()
        self._loop_ends: set[Hashable] = set()

    def new_flags(self, run: Run, *, is_whole: bool) -> list[Flag]:
        """Each flag is given once. Unless the run `is_whole`, an answer to its last reply may be on its way."""
        recent = replace(run, events=run.events[self._start :])
        decisions = read_decisions(ResultReader({}, _WRITES).with_statuses(recent), run.tools, _WRITES)
        # With no tools on offer, a harness may be about to run what the last reply wrote.
        undecided = len(decisions.places) - 1
        if is_whole or run.tools or not recent.events or recent.events[-1].role != "assistant":
            undecided = -1
        found = [
            *self._loops(decisions),
            *(flag for flag in call_as_text.flags(decisions) if flag.decision != undecided),
            *self._invented(run, decisions),
        ]
        flags = []
        for flag in sorted(found, key=lambda flag: flag.decision or 0):
            flag = flag._replace(decision=self._decisions_before + (flag.decision or 0))
            if (flag.kind, flag.decision) not in self._told:
                self._told.add((flag.kind, flag.decision))
                flags.append(flag)
        passed = max(0, len(recent.events) - _EVENTS_PER_REPEAT * self._repeats)
        self._decisions_before += bisect_left(decisions.places, passed)
        self._start += passed
        return flags

    def _loops(self, run: Decisions) -> Iterator[Flag]:
        """One flag for each loop, at the repeat that makes it one."""
        repeats = stuck_loops(run.events, list(run.tools.values()), _WRITES)
        is_told = False
        # The places of one loop come together and in order, so its number falls only where the next begins.
        previous = 0
        for (index, position), number in repeats.items():
            is_told, previous = is_told and number >= previous, number
            place = (self._start + index, position)
            is_told = is_told or place in self._loop_ends
            if number < self._repeats:
                continue
            self._loop_ends.add(place)
            if not is_told:
                is_told = True
                tool = None if position is None else run.events[index].calls[position].name
                did = f"Called {tool} with the same arguments" if tool else "Said the same thing"
                text = f"{did} {number} times, and got the same result each time."
                yield Flag("stuck_loop", bisect_left(run.places, index), text, tool)

    def _invented(self, run: Run, recent: Decisions) -> Iterator[Flag]:
        if len(run.tools) > self._tools_seen:
            self._tools_seen = len(run.tools)
            self._seen.add(str(run.tools))
        for made in recent.calls:
            self._see(run.events, self._start + recent.places[made.decision])
            # A read that works shows that its id was real, so it is judged only once it is answered.
            if self._has_request and (made.result or made.nature.writes):
                yield from invented_argument.in_call(made, self._seen)

    def _see(self, events: Sequence[Event], until: int) -> None:
        for event in events[self._seen_until : until]:
            self._has_request |= event.role == "user"
            if event.role != "assistant" and event.content:
                self._seen.add(event.content)
        self._seen_until = max(self._seen_until, until)
