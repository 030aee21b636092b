from itertools import product

import numpy as np
import pytest

from ctxlab.ablation.betting import anytime_interval, anytime_p


def test_looking_after_every_pair_keeps_false_verdicts_under_five_percent():
    paths = [np.array(path) for path in product((-1.0, 1.0), repeat=11)]
    alarms = [any(anytime_p(path[:n]) < 0.05 for n in range(1, 12)) for path in paths]
    assert 0.01 < np.mean(alarms) <= 0.05


def test_ties_cost_nothing_and_a_small_difference_counts_as_a_large_one():
    assert anytime_p(np.array([1.0] * 6)) == anytime_p(np.array([0.2, 0.0] * 6)) < 0.05
    assert anytime_p(-np.ones(20)) == 1


@pytest.mark.parametrize("chances", [(0.01, 0.18, 0.81), (0.25, 0.5, 0.25), (0.0, 0.7, 0.3)])
def test_the_interval_covers_the_mean_after_every_round(chances):
    rng, mean = np.random.default_rng(0), chances[2] - chances[0]
    covered = [
        all(low <= mean <= high for low, high in (anytime_interval(run[:n]) for n in (8, 16, 32)))
        for run in rng.choice([-1.0, 0.0, 1.0], (200, 32), p=chances)
    ]
    assert np.mean(covered) >= 0.95


def test_the_interval_leaves_out_zero_when_every_pair_agrees():
    low, high = anytime_interval(np.ones(8))
    assert 0 < low < high == 1
