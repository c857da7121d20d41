"""Asks the judge about each run, within a budget, and stops when the endpoint is of no use."""

from __future__ import annotations

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from agent_reach.analysis.judge.answers import keep_answer, kept_answers
from agent_reach.analysis.judge.question import Answer, Messages, question, read_answer, tokens_in
from agent_reach.errors import InputError, ReachError
from agent_reach.graph import Trajectory
from agent_reach.model import JUDGE, Label
from agent_reach.redaction.fingerprint import redact_run
from agent_reach.redaction.redactor import Redactor
from agent_reach.reducer.endpoint import OPENAI, base_url
from agent_reach.reducer.http_client import EndpointError, post_json
from agent_reach.store.bodies import unpack

_ATTEMPTS = 6
_TIMEOUT = 300
_MOST_USELESS_IN_A_ROW = 8
_ABOUT_ONE_RUN = (400, 413, 422)


class Case(NamedTuple):
    """One question, and the runs that read alike and so share it. `body` is the first one's, as stored."""

    digest: str
    tokens: int
    body: bytes
    runs: list[Trajectory]


class Judging:
    """Making one sends nothing. `answers` holds those paid for earlier too, and grows as `ask` goes on."""

    def __init__(
        self, runs: Iterable[tuple[Trajectory, bytes]], model: str, criteria: str, redactor: Redactor
    ) -> None:
        self._model, self._criteria, self._redactor = model, criteria, redactor
        self.answers = kept_answers()
        self.spent = self.unreadable = 0
        self._cases: dict[str, Case] = {}
        for run, body in runs:
            messages = self._question(body)
            digest = hashlib.sha256(json.dumps([model, messages]).encode()).hexdigest()
            self._cases.setdefault(digest, Case(digest, tokens_in(messages), body, [])).runs.append(run)

    @property
    def unanswered(self) -> list[Case]:
        return [case for case in self._cases.values() if case.digest not in self.answers]

    @property
    def answered(self) -> list[tuple[Trajectory, Answer]]:
        cases = (case for case in self._cases.values() if case.digest in self.answers)
        return [(run, self.answers[case.digest]) for case in cases for run in case.runs]

    def ask(self, budget: int | None, at_once: int, progress: Callable[[int], object]) -> None:
        """No question is sent that would, by its estimate, take the tokens spent past the budget."""
        waiting, key = deque(self.unanswered), os.environ.get("OPENAI_API_KEY", "").strip()
        if waiting and not key and base_url() == OPENAI:
            raise InputError("The judge needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")
        sent: dict[Future[tuple[str | None, int]], Case] = {}
        useless = 0
        # Leaving the pool waits for the questions on their way, so even an interruption keeps their answers.
        with ThreadPoolExecutor(at_once) as pool:
            while True:
                while waiting and len(sent) < at_once:
                    promised = sum(case.tokens for case in (*sent.values(), waiting[0]))
                    if budget is not None and self.spent + promised > budget:
                        break
                    case = waiting.popleft()
                    sent[pool.submit(self._ask, case, key)] = case
                if not sent:
                    return
                for future in wait(sent, return_when=FIRST_COMPLETED).done:
                    problem, tokens = future.result()
                    self.spent += tokens
                    self.unreadable += bool(problem)
                    progress(len(sent.pop(future).runs))
                    useless = useless + 1 if problem else 0
                    if useless >= _MOST_USELESS_IN_A_ROW:
                        raise ReachError(f"The judge gave no verdict {useless} times in a row: {problem}.")

    def _ask(self, case: Case, key: str) -> tuple[str | None, int]:
        """Why there is no answer, if there is none, and the tokens spent."""
        request = {"model": self._model, "messages": self._question(case.body)}
        try:
            body = post_json(
                f"{base_url()}/chat/completions", key, request, timeout=_TIMEOUT, attempts=_ATTEMPTS
            )
        except EndpointError as error:
            if error.status in _ABOUT_ONE_RUN:
                return f"the request was refused with {error}, as for a wrong model or too long a run", 0
            raise ReachError(
                f"The judge's endpoint failed: {error}. Check OPENAI_BASE_URL, OPENAI_API_KEY and the model's name."
            ) from None
        answer, tokens = read_answer(body)
        if answer is None:
            return "its answer is not the JSON object that was asked for", tokens or case.tokens
        self.answers[case.digest] = answer
        keep_answer(case.digest, answer)
        return None, tokens or case.tokens

    def _question(self, body: bytes) -> Messages:
        # A stored run is redacted already, but perhaps by an earlier release or without today's rules.
        return question(redact_run(self._redactor, unpack(body)), self._criteria)


def label_of(run: Trajectory, answer: Answer) -> Label:
    return Label(run.run_id, bool(answer.success), JUDGE, run.version or "")
