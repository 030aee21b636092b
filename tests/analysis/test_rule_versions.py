"""What the second rule gains on the first, with a quick slice of benchmarks/power.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from frames import cells, design, first
from scipy.optimize import brentq

from ctxlab.analysis.intervals import padded_t, score_bound
from ctxlab.analysis.permutation import sign_flip
from ctxlab.analysis.power import Assumed, power
from ctxlab.core.design import Design

bench = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/power.py"))


def test_a_design_stored_without_a_rule_has_the_first():
    new = design("none", "notes")
    assert Design.model_validate_json(new.model_dump_json()).rule == new.rule == 2
    assert Design.model_validate_json(new.model_dump_json(exclude={"rule"})).rule == 1


def test_five_clean_gains_are_enough_for_the_second_rule_alone():
    frame = cells(none=[0] * 15, notes=[1] * 5 + [0] * 10)
    old, new = (first(frame, design("none", "notes", rule=rule)) for rule in (1, 2))
    assert (old.verdict, old.p) == ("inconclusive", 2 / 2**5)
    assert old.interval == padded_t(np.repeat([1.0, 0.0], [5, 10]))
    assert (new.verdict, new.p) == ("helped", 1 / 2**5)
    assert new.interval[0] > 0 and new.interval[1] == old.interval[1]
    assert first(frame, baseline="notes").interval == (-new.interval[1], -new.interval[0])


@pytest.mark.parametrize("size", [1, 0.123456789123])
def test_the_mid_p_halves_ties_unless_every_task_differs(size):
    seen = np.array([1, 1, 1, 1, 1, 1, 1, -1]) * size
    assert sign_flip(np.append(seen, 0), mid=True) == pytest.approx(2 * (1 + 8 / 2) / 2**8)
    assert sign_flip(seen, mid=True) == pytest.approx(2 * (1 + 8) / 2**8)


@pytest.mark.parametrize(("up", "down", "tasks"), [(5, 0, 15), (9, 2, 60), (30, 10, 50)])
def test_the_score_bound_is_tangos_for_pass_or_fail(up, down, tasks):
    def tango(mean):
        b = -up - down + (2 * tasks - up + down) * mean
        worse = (np.sqrt(b**2 + 8 * tasks * down * mean * (1 - mean)) - b) / (4 * tasks)
        return (up - down - tasks * mean) / np.sqrt(tasks * (2 * worse + mean * (1 - mean)))

    seen = np.repeat([1.0, -1.0, 0.0], [up, down, tasks - up - down])
    expected = brentq(lambda mean: tango(mean) - 1.959964, 0, 0.9)
    assert score_bound(seen, 0.05, 0.5) == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize(("tasks", "effect"), bench.DESIGNS)
def test_power_meets_its_targets(tasks, effect):
    assert bench.helped(tasks, effect) >= bench.DESIGNS[tasks, effect]


@pytest.mark.parametrize("tasks", [30, 60])
def test_no_effect_is_shown_as_often_as_by_the_first_rule(tasks):
    assert bench.no_effect(tasks) >= bench.no_effect(tasks, 1) > 0.25


def test_a_loss_of_the_margin_is_rarely_no_worse():
    assert max(bench.false_no_worse_from_breaking(tasks, 0.1) for tasks in range(2, 130)) <= 0.05
    assert bench.false_no_worse(60, 0.01) <= 0.05


def test_early_stopping_costs_little_power():
    assert bench.stopping(120, 0.09, 2, 3000)[0] <= bench.MOST_COST


def test_the_plan_forecasts_by_the_rule_of_its_design():
    old, new = (power(Assumed(0.1), design("a", "b", rule=rule), 15, 0.4) for rule in (1, 2))
    assert new > old + 0.05
