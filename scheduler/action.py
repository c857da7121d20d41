"""What an agent can do: when, to what effect, at what cost and how reliably."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agent_reach.scheduler.conditions import Conditions, Predicate, holds, is_number, predicates
from agent_reach.scheduler.state import ModelError, State, copied

Effect = Callable[[State], State] | Mapping[str, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Action:
    """`precondition` and `effect` are tables of features, or callables without side effects.

    An action with several results gives `outcomes`, pairs of a weight and an effect, in place of `effect`.
    With a `fail_rate` of 1 it is unavailable.
    """

    name: str
    precondition: Conditions | None = None
    effect: Effect | None = None
    cost: float = 1.0
    fail_rate: float = 0.1
    _: KW_ONLY
    irreversible: bool = False
    outcomes: Sequence[tuple[float, Effect]] = ()
    _needs: tuple[Predicate, ...] = field(init=False, repr=False)
    _results: tuple[tuple[float, Effect], ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ModelError(f"An action needs a name, not {self.name!r:.80}.")
        owner = f"Action `{self.name}`"
        if not is_number(self.cost) or self.cost < 0:
            raise ModelError(f"{owner}: cost is a number, 0 or more, not {self.cost!r:.80}.")
        if not is_number(self.fail_rate) or not 0 <= self.fail_rate <= 1:
            raise ModelError(f"{owner}: fail_rate is a number from 0 to 1, not {self.fail_rate!r:.80}.")
        if not isinstance(self.irreversible, bool):
            raise ModelError(f"{owner}: irreversible is true or false, not {self.irreversible!r:.80}.")
        if (self.effect is None) == (not self.outcomes):
            raise ModelError(f"{owner} needs either an effect or outcomes.")
        needs = predicates(self.precondition, f"The precondition of `{self.name}`")
        object.__setattr__(self, "_needs", needs)
        object.__setattr__(self, "_results", _shares(self.outcomes or [(1, self.effect)], owner))


def _shares(outcomes: Any, owner: str) -> tuple[tuple[float, Effect], ...]:
    if not isinstance(outcomes, Sequence):
        raise ModelError(f"{owner}: outcomes are a list of pairs, each a weight and an effect.")
    for pair in outcomes:
        if not isinstance(pair, Sequence) or len(pair) != 2 or not is_number(pair[0]) or pair[0] <= 0:
            raise ModelError(f"{owner}: an outcome is a weight above 0 and an effect, unlike {pair!r:.80}.")
        if not callable(pair[1]) and not isinstance(pair[1], Mapping):
            raise ModelError(f"{owner}: an effect is a table of features or a callable, not {pair[1]!r:.80}.")
    total = sum(weight for weight, _ in outcomes)
    return tuple(
        (weight / total, effect if callable(effect) else State(effect).features)
        for weight, effect in outcomes
    )


def checked(actions: Iterable[Action]) -> tuple[Action, ...]:
    listed = tuple(actions) if isinstance(actions, Iterable) else None
    if listed is None or not all(isinstance(action, Action) for action in listed):
        raise ModelError("The actions must be a list of Action objects.")
    if twice := [name for name, count in Counter(action.name for action in listed).items() if count > 1]:
        raise ModelError(f"Two actions are named `{twice[0]}`.")
    return listed


def can_run(action: Action, state: State) -> bool:
    for need in action._needs:  # noqa: SIM110 - twice as quick as all(), and searches spend their time here
        if not holds(need, state, action.name):
            return False
    return True


def after(action: Action, outcome: int, state: State) -> State:
    effect = action._results[outcome][1]
    if not callable(effect):
        return State({**state.features, **effect})
    try:
        # A copy, so that an effect which changes its argument cannot spoil the search.
        result = effect(copied(state))
    except Exception as error:
        raise ModelError(
            f"The effect of `{action.name}` raised {error!r} on the state {state.features!r:.200}."
        ) from error
    if not isinstance(result, State):
        raise ModelError(f"The effect of `{action.name}` must return a State, not {result!r:.80}.")
    return result
