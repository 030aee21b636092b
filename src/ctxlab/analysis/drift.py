"""The alarm for drift: a lasting fall in one condition's score, over a series of waves.

If nothing changes, a unit's latest score is a random one of all its scores so far. Its weight
exp(-tilt × score), over the mean weight of them all, then has a mean of 1. So has the product over
units and over the latest waves, and by Ville's inequality the largest such product (a CUSUM)
reaches c in at most 1 wave of c. That needs no baseline, and no model of the noise. The bound is
far from tight, so benchmarks/drift.py is what sets c.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ctxlab.analysis.intervals import Floats
from ctxlab.analysis.verdict import Paired, judge

WAVES_A_YEAR = 365
"""So many waves raise a false alarm with a chance of at most 5%."""
_TILTS = (0.25, 0.5, 1.0, 3.0)
"""The first suits noisy tasks, and the last those that nearly always score the same."""
_EVIDENCE = 8.5
"""The logarithm of c."""


@dataclass(frozen=True)
class Alarm:
    """Each number is a wave's place in the series."""

    began: int
    """Where the fall most likely began."""
    raised: int
    cleared: int | None
    difference: float
    """The waves from `began` to `raised`, minus those before."""


def alarms(scores: Floats, series: ArrayLike = 1) -> Iterator[Alarm]:
    """`scores` is waves by units, with NaN where there is no fresh score.

    `series` is how many series share the false-alarm rate, in each wave. No later wave changes
    what was said of an earlier one.
    """
    scores, threshold = scores.copy(), _EVIDENCE + np.log(np.maximum(series, 1))
    start = 0
    while fall := _first_fall(scores, threshold, start):
        began, raised, difference = fall
        recovery = _recovery(scores[raised + 1 :] - _means(scores[:began]), difference)
        yield Alarm(began, raised, recovery and raised + 1 + recovery[1], difference)
        if recovery is None:
            return
        # The fallen waves would lower the level that later ones are held to.
        scores[began : raised + 1 + recovery[0]] = np.nan
        start = raised + 1 + recovery[1]


def _first_fall(scores: Floats, threshold: Floats, start: int) -> tuple[int, int, float] | None:
    """The fall must also show over the units. A reader that repeats itself has the same luck in
    every wave, and after a harmless edit a little bad luck would add up to an alarm."""
    totals = np.cumsum(_log_evidence(scores), axis=1)
    cusum = totals - np.minimum.accumulate(totals, axis=1)
    due = (cusum.max(axis=0) >= threshold) & ~np.isnan(scores).all(axis=1)
    for wave in (start + np.flatnonzero(due[start:])).tolist():
        since_last_low = int(np.argmin(totals[cusum[:, wave].argmax(), wave::-1]))
        began = wave + 1 - since_last_low
        differences = _known(_means(scores[began : wave + 1]) - _means(scores[:began]))
        if len(differences) and judge([Paired(differences)], margin=1)[0].verdict == "harmed":
            return began, wave, float(differences.mean())
    return None


def _log_evidence(scores: Floats) -> Floats:
    """Return the logarithm of each wave's product over units, for each tilt."""
    seen, known = ~np.isnan(scores), np.nan_to_num(scores)
    counts, found = np.maximum(np.cumsum(seen, axis=0), 1), []
    for tilt in _TILTS:
        usual = np.cumsum(np.exp(-tilt * known) * seen, axis=0) / counts
        found.append(-(tilt * known + np.log(np.where(seen, usual, 1))).sum(axis=1))
    return np.array(found)


def _recovery(later: Floats, fall: float) -> tuple[int, int] | None:
    """Return the first wave that is back at the old level, and the one by which that is shown.

    `later` holds differences from the old level. This is a CUSUM too, of the normal likelihood of
    no loss against that of the whole fall.
    """
    evidence, first = 0.0, 0
    for wave, differences in enumerate(map(_known, later)):
        if (units := len(differences)) > 1:
            variance = (differences.var() + 2 / units) / units
            evidence = max(0.0, evidence - fall * (differences.mean() - fall / 2) / variance)
        if evidence >= _EVIDENCE:
            return first, wave
        first = first if evidence else wave + 1
    return None


def _means(scores: Floats) -> Floats:
    seen = (~np.isnan(scores)).sum(axis=0)
    return np.asarray(np.nansum(scores, axis=0) / np.where(seen, seen, np.nan))


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
