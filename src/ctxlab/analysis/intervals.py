"""Intervals for a mean difference, a rate and a ratio. Each value given is one unit's."""

from functools import lru_cache
from math import exp, log, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

Floats = NDArray[np.float64]
Interval = tuple[float, float]

ALPHA = 0.05
DRAWS = 10_000
TOLERANCE = 1e-9
"""Scores in thirds tie only up to rounding."""

_RESAMPLED_DIRECTLY = 200
_BINS = 100


@lru_cache(maxsize=4096)
def _critical_t(degrees: float, alpha: float) -> float:
    return float(stdtrit(degrees, 1 - alpha / 2))


def _padded(differences: Floats) -> tuple[float, float]:
    """The mean and its standard error, with pseudo-units at +1 and -1."""
    size = len(differences) + 2
    mean = float(differences.sum()) / size
    squares = float(differences @ differences) + 2 - size * mean**2
    return mean, sqrt(squares / (size - 1) / size)


def padded_t(differences: Floats, alpha: float = ALPHA) -> Interval:
    """The default interval. The padding keeps it honest when few units differ."""
    if len(differences) < 2:
        return -1.0, 1.0
    mean, error = _padded(differences)
    half = _critical_t(len(differences) - 1, alpha) * error
    return max(-1.0, mean - half), min(1.0, mean + half)


def tost(differences: Floats, margin: float) -> float:
    """The larger p of two one-sided padded t tests, against -margin and +margin."""
    if len(differences) < 2:
        return 1.0
    mean, error = _padded(differences)
    return float(stdtr(len(differences) - 1, (abs(mean) - margin) / error))


def wilson(rate: float, units: int) -> Interval:
    """A score between 0 and 1 varies no more than a pass or fail, so this holds for it too.

    statsmodels has the same, but imports scipy.stats, which would add a second to each report.
    """
    z = float(ndtri(1 - ALPHA / 2))
    centre = (rate * units + z**2 / 2) / (units + z**2)
    half = z * sqrt(max(0.0, units * rate * (1 - rate)) + z**2 / 4) / (units + z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def bootstrap(differences: Floats, seed: int) -> Interval | None:
    """The percentile interval over resampled units, or None where it would have no width."""
    size = len(differences)
    if size < 2 or np.ptp(differences) < TOLERANCE:
        return None
    rng = np.random.default_rng(abs(seed))
    if size <= _RESAMPLED_DIRECTLY:
        means = differences[rng.integers(size, size=(DRAWS, size), dtype=np.uint8)].mean(axis=1)
    else:
        values, counts = _binned(differences)
        means = rng.multinomial(size, counts / size, size=DRAWS) @ values / size
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    return (float(low), float(high)) if high - low > TOLERANCE else None


def _binned(values: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Values within a hundredth of the range of each other stand at their mean."""
    bins = np.rint((values - values.min()) / np.ptp(values) * _BINS).astype(np.intp)
    counts = np.bincount(bins)
    used = counts > 0
    return np.bincount(bins, values)[used] / counts[used], counts[used]


def ratio_of_totals(baseline: Floats, condition: Floats, alpha: float) -> Interval | None:
    """By the jackknife. A few costly units make most of a total, so the degrees of freedom are
    Kish's effective number; with the delta method and n - 1, coverage fell to 76%."""
    totals = float(baseline.sum()), float(condition.sum())
    others = totals[0] - baseline, totals[1] - condition
    if min(others[0].min(), others[1].min()) <= 0:
        return None
    left_out = np.log(others[1] / others[0])
    shares = (baseline / totals[0] + condition / totals[1]) / 2
    degrees = max(1.0, 1 / float(shares @ shares) - 1)
    residuals = (len(baseline) - 1) * (left_out - left_out.mean())
    return _around(totals[1] / totals[0], residuals, degrees, alpha)


def geometric_mean(logs: Floats, alpha: float) -> Interval | None:
    if len(logs) < 2:
        return None
    return _around(exp(logs.mean()), logs - logs.mean(), len(logs) - 1, alpha)


def _around(ratio: float, residuals: Floats, degrees: float, alpha: float) -> Interval:
    """A t interval on the log scale, padded with units at half and at twice the ratio."""
    size = len(residuals) + 2
    error = sqrt((float(residuals @ residuals) + 2 * log(2) ** 2) / (size - 1) / size)
    half = min(_critical_t(degrees, alpha) * error, 100.0)
    return ratio * exp(-half), ratio * exp(half)
