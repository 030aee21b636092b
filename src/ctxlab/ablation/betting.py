"""A test and an interval for paired differences that hold whenever the sampling stops.

Stake a share of your capital on each difference being positive. If it is as likely to be negative,
the chance of ever multiplying the capital by k is at most 1/k (Ville's inequality).
"""

import numpy as np

from ctxlab.analysis.intervals import ALPHA, TOLERANCE, Floats, Interval

STAKES = np.array([0.5, 0.95])
"""The capital is split between these: the first suits a weak effect, and the second a sure one."""
_MEANS = np.linspace(-1, 1, 401)


def anytime_p(differences: Floats) -> float:
    """Return the one-sided p for positive differences being likelier than negative ones."""
    signs = np.sign(differences) * (np.abs(differences) > TOLERANCE)
    return min(1.0, 1 / float(_capital(signs)))


def anytime_interval(differences: Floats) -> Interval:
    """Return the 95% interval for the mean of differences between -1 and 1."""
    return _lowest_mean(differences), -_lowest_mean(-differences)


def _lowest_mean(differences: Floats) -> float:
    means = _MEANS[1:, None]
    ruled_out = _capital((differences - means) / (1 + means)) >= 2 / ALPHA
    return round(float(_MEANS[ruled_out.sum()]), 3)


def _capital(returns: Floats) -> Floats:
    capital: Floats = (1 + returns[..., None] * STAKES).prod(-2).mean(-1)
    return capital
