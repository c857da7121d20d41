import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach.analysis.diff.shifts import Comparison


def shift(tasks, is_after, met, **options):
    comparison = Comparison(np.ones(len(tasks), bool), np.array(is_after, bool), np.array(tasks))
    return comparison.shift(np.flatnonzero(met), **options)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans(), st.booleans()), min_size=1, max_size=40))
def test_swapping_the_sides_only_turns_the_shift_round(runs):
    tasks, is_after, met = zip(*runs, strict=True)
    there, back = shift(tasks, is_after, met), shift(tasks, np.logical_not(is_after), met)
    assert there.rise == pytest.approx(-back.rise) and there.p_value == pytest.approx(back.p_value)
    assert 0 <= there.p_value <= 1 and abs(there.rise) <= 1 + 1e-9


@pytest.mark.parametrize("design", ["shared tasks", "other tasks", "few against many"])
def test_chance_is_seldom_significant_even_where_a_tasks_runs_go_alike(design):
    chance, tasks = np.random.default_rng(0), np.repeat(np.arange(50), 8)
    is_after = {"shared tasks": np.arange(400) % 2, "other tasks": tasks % 2, "few against many": tasks < 8}[
        design
    ]
    trials = (chance.random(400) < chance.beta(0.3, 0.3, 50)[tasks] for _ in range(400))
    assert sum(shift(tasks, is_after, met, across_tasks=True).p_value <= 0.05 for met in trials) <= 28


def test_pairing_finds_a_drop_that_the_spread_between_tasks_would_hide():
    before = np.arange(200) < 100
    met, is_after = np.r_[before, np.arange(200) < 110], np.arange(400) >= 200
    assert shift(np.arange(400) % 200, is_after, met).p_value < 0.01
    assert shift(np.arange(400), is_after, met).p_value > 0.2


def test_harder_tasks_on_one_side_are_no_change():
    tasks = np.r_[np.arange(100), np.arange(50), np.arange(100, 150)]
    assert shift(tasks, np.arange(200) >= 100, (tasks >= 100) | (tasks % 5 == 0)).rise == 0
