"""The decision rule. Reports, early stopping, power and the calibration all go through `judge`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri, stdtrit

from ctxlab.analysis.intervals import ALPHA, TOLERANCE, Floats, Interval, padded_t, score_bound
from ctxlab.analysis.permutation import holm, sign_flip
from ctxlab.core.design import LATEST_RULE, Rule

Verdict = Literal["helped", "harmed", "no_effect", "inconclusive"]

POWER = 0.8


@dataclass(frozen=True)
class Paired:
    """Condition minus baseline, a value for each unit."""

    observed: Floats
    extremes: tuple[Floats, ...] = ()
    """If cells are missing: every planned unit, with them at their worst, then at their best."""

    @property
    def cases(self) -> tuple[Floats, ...]:
        return (self.observed, *self.extremes)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    interval: Interval
    """Spans every case, so it holds whatever the missing cells would have been."""
    p: float
    """For the least favourable case, adjusted for looks and by Holm."""
    no_worse: bool = False
    """A loss of the margin or more is ruled out."""


def judge(
    family: Sequence[Paired],
    margin: float,
    alpha: float = ALPHA,
    seed: int = 0,
    rule: Rule = LATEST_RULE,
) -> list[Judgement]:
    """Verdicts for comparisons that share one error rate. `alpha` is what this look may spend.

    Give a wave's own `design.rule`, so that its verdicts stay as they were.
    """
    raw = [_worst_p(paired, seed, mid=rule > 1) for paired in family]
    adjusted = holm([min(1.0, p * ALPHA / alpha) for p in raw])
    judged = []
    for paired, alone, p in zip(family, raw, adjusted, strict=True):
        interval = _spanning_interval(paired, alpha, significant=rule > 1 and alone < alpha)
        no_worse = interval[0] > -margin and not could_hide_loss(paired, margin, alpha)
        judged.append(Judgement(verdict_of(interval, p, margin), interval, p, no_worse))
    return judged


def could_hide_loss(paired: Paired, margin: float, alpha: float) -> bool:
    """Whether breaking a share `margin` of the units would show so small a loss too often.

    That is the loss which the padded t misses most, up to 7% of the time; this test is exact.
    """
    return any(
        (lost := int(np.floor(TOLERANCE - case.sum()))) >= 0
        and bdtr(lost, len(case), margin) > alpha
        for case in paired.cases
    )


def withhold(judgement: Judgement) -> Judgement:
    return replace(judgement, verdict="inconclusive")


def verdict_of(interval: Interval, p: float, margin: float) -> Verdict:
    low, high = interval
    if p < ALPHA and low > 0:
        return "helped"
    if p < ALPHA and high < 0:
        return "harmed"
    return "no_effect" if -margin < low and high < margin else "inconclusive"


def _sharpened(differences: Floats, alpha: float) -> Interval:
    """The padded t, except that the score test decides within one unit's worth of zero.

    There the padding is too cautious. Further out it is needed, and the score test is not enough.
    """
    low, high = padded_t(differences, alpha)
    unit = 1 / len(differences)
    if low < unit and (bound := score_bound(differences, alpha, unit)):
        return max(low, bound), high
    if high > -unit and (bound := score_bound(-differences, alpha, unit)):
        return low, min(high, -bound)
    return low, high


def _spanning_interval(paired: Paired, alpha: float, significant: bool) -> Interval:
    interval = _sharpened if significant else padded_t
    lows, highs = zip(*(interval(case, alpha) for case in paired.cases), strict=True)
    return min(lows), max(highs)


def _worst_p(paired: Paired, seed: int, mid: bool) -> float:
    if paired.extremes and paired.extremes[0].sum() <= 0 <= paired.extremes[1].sum():
        return 1.0
    return max(sign_flip(case, seed, mid) for case in paired.cases)


def units_to_settle(
    differences: Floats, margin: float, alpha: float, rule: Rule = LATEST_RULE
) -> int | None:
    """How many units in all give some verdict 80% of the time, if the mean and spread hold."""
    if len(differences) < 2:
        return None
    sizes = np.unique(np.ceil(np.geomspace(len(differences) + 1, 1e9, 4000)))
    mean = abs(float(differences.mean())) * sizes / (sizes + 2)
    squares = float(np.mean(differences**2)) * sizes + 2 - (sizes + 2) * mean**2
    half = stdtrit(sizes - 1, 1 - alpha / 2) * np.sqrt(squares / (sizes + 1) / (sizes + 2))
    reach = half + ndtri(POWER) * differences.std() / np.sqrt(sizes)
    differing = sizes * np.mean(np.abs(differences) > TOLERANCE)
    detected = (mean > reach) & (differing > np.log2(2 / alpha))
    if rule > 1:
        detected |= _score_test_detects(differences, sizes, alpha)
    enough = sizes[detected | (mean + reach < margin)]
    return int(enough[0]) if len(enough) else None


def _score_test_detects(differences: Floats, sizes: Floats, alpha: float) -> NDArray[np.bool_]:
    """For each size, whether an unlucky wave, which 80% of waves beat, still shows the effect."""
    gains = differences * np.sign(differences.mean())
    spread, z = max(float(gains.std()), TOLERANCE), ndtri(1 - alpha / 2)
    bad_luck = ndtri(POWER) * np.sqrt(sizes)
    total = sizes * gains.mean() - bad_luck * spread
    squares = sizes * np.mean(gains**2) - bad_luck * np.cov(gains, gains**2, ddof=0)[0, 1] / spread
    fewest = np.log2((2 if np.all(np.abs(gains) > TOLERANCE) else 1) / alpha)
    return np.asarray((total > max(z**2, fewest)) & (total**2 > z**2 * squares))
