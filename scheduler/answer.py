"""What a question about reachability gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["reachable", "semi_reachable", "beyond_limits", "unreachable"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """Actions by name, in order. `cost` is the expected cost, and `robustness` the chance that none fails.

    A `destructive` plan has an irreversible action undo a part of the goal that was already met.
    """

    actions: tuple[str, ...]
    cost: float
    robustness: float
    destructive: bool = False

    def __str__(self) -> str:
        path = " > ".join(self.actions) or "nothing to do"
        return f"{path} (expected cost {self.cost:.2f}, robustness {self.robustness:.2f})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Rescue:
    """Another agent's `actions`, which make a change needless. `plan` is the whole way with them in it."""

    agent: str
    actions: tuple[str, ...]
    plan: Plan


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """Either an unavailable `action` to restore, or a `feature` that must have `value` at the start."""

    text: str
    action: str | None = None
    feature: str | None = None
    value: Any = None
    rescue: Rescue | None = None

    def __str__(self) -> str:
        if self.rescue is None:
            return self.text
        return f"{self.text}, or have {self.rescue.agent} run {' and '.join(self.rescue.actions)}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """True only when the goal is reachable. `exact` is false where the search ran out of states."""

    status: Status
    reason: str
    cheapest: Plan | None = None
    most_robust: Plan | None = None
    changes: tuple[Change, ...] = ()
    exact: bool = True

    def __bool__(self) -> bool:
        return self.status == "reachable"

    def __str__(self) -> str:
        return self.reason
