"""Each method against an independent implementation, or against brute force."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from ctxlab.analysis import permutation
from ctxlab.analysis.intervals import bootstrap, padded_t, tost, wilson
from ctxlab.analysis.permutation import holm, omnibus, sign_flip


def by_brute_force(differences):
    sums = np.array(list(product((-1, 1), repeat=len(differences)))) @ differences
    return np.mean(np.abs(sums) >= abs(differences.sum()) - 1e-9)


@pytest.mark.parametrize("denominator", [1, 3, 7, np.pi * 10])
@pytest.mark.parametrize("seed", range(5))
def test_the_sign_flip_is_exact_on_few_units(seed, denominator):
    rng = np.random.default_rng(seed)
    differences = rng.integers(-1, 4, 11) / denominator
    assert sign_flip(differences) == pytest.approx(by_brute_force(differences))


def test_the_sign_flip_is_the_binomial_test_on_thousands_of_passes_and_fails():
    differences = np.repeat([1.0, -1.0, 0.0], [2100, 2000, 900])
    assert sign_flip(differences) == pytest.approx(stats.binomtest(2100, 4100).pvalue)


def test_monte_carlo_is_seeded_and_close_to_exact():
    differences = np.random.default_rng(1).normal(0.1, 0.3, 17)
    assert sign_flip(differences, 4) == sign_flip(differences, 4) != sign_flip(differences, 5)
    assert sign_flip(differences) == pytest.approx(by_brute_force(differences), abs=0.015)


def test_the_omnibus_test_matches_every_permutation():
    scores = np.array([[0, 1, 1], [0, 0.5, 1], [1, 1, 1], [0, 0, 1], [0.5, 0, 1]])
    totals = np.array([np.sum(rows, 0) for rows in product(*map(permutations, scores))])
    exact = np.mean((totals**2).sum(1) >= (scores.sum(0) ** 2).sum())
    assert omnibus(scores) == pytest.approx(exact, abs=0.01)


def test_the_omnibus_limit_agrees_with_permuting(monkeypatch):
    scores = (np.random.default_rng(2).random((300, 3)) < [0.48, 0.5, 0.55]).astype(float)
    limit = omnibus(scores)
    monkeypatch.setattr(permutation, "_PERMUTED_UNITS", 1000)
    assert limit == pytest.approx(omnibus(scores), abs=0.03)


@pytest.mark.parametrize(("passed", "units"), [(0, 8), (8, 8), (8, 15), (2.5, 6)])
def test_wilson_is_that_of_statsmodels(passed, units):
    expected = proportion_confint(passed, units, method="wilson")
    assert wilson(passed / units, units) == pytest.approx(expected)


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_tost_reaches_two_and_a_half_percent_where_the_interval_touches_the_margin():
    differences = np.repeat([1.0, -1.0, 0.0], [5, 3, 60])
    assert tost(differences, padded_t(differences)[1]) == pytest.approx(0.025)


@pytest.mark.parametrize("value", [0.0, 1.0, -1.0])
@pytest.mark.parametrize("units", [1, 2, 6, 5000])
def test_no_interval_has_zero_width(value, units):
    low, high = padded_t(np.full(units, value))
    assert -1 <= low < high <= 1
    assert bootstrap(np.full(units, value), 0) is None


@pytest.mark.parametrize("units", [200, 3000])
def test_the_bootstrap_is_that_of_scipy(units):
    differences = np.random.default_rng(3).beta(1, 4, units) - 0.1
    low, high = stats.bootstrap(
        (differences,), np.mean, method="percentile", n_resamples=3000, batch=500, rng=0
    ).confidence_interval
    assert bootstrap(differences, 0) == pytest.approx((low, high), abs=(high - low) * 0.05)
