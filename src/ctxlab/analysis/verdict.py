"""The decision rule. Reports, early stopping, power and the calibration all go through `judge`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from ctxlab.analysis.intervals import ALPHA, TOLERANCE, Floats, Interval, padded_t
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
    adjusted = holm([min(1.0, _worst_p(paired, seed) * ALPHA / alpha) for paired in family])
    intervals = [_spanning_interval(paired, alpha) for paired in family]
    return [
        Judgement(_verdict(interval, p, margin), interval, p)
        for interval, p in zip(intervals, adjusted, strict=True)
    ]


def withhold(judgement: Judgement) -> Judgement:
    return replace(judgement, verdict="inconclusive")


def _verdict(interval: Interval, p: float, margin: float) -> Verdict:
    low, high = interval
    if p < ALPHA and low > 0:
        return "helped"
    if p < ALPHA and high < 0:
        return "harmed"
    return "no_effect" if -margin < low and high < margin else "inconclusive"


def _spanning_interval(paired: Paired, alpha: float) -> Interval:
    lows, highs = zip(*(padded_t(case, alpha) for case in paired.cases), strict=True)
    return min(lows), max(highs)


def _worst_p(paired: Paired, seed: int) -> float:
    if paired.extremes and paired.extremes[0].sum() <= 0 <= paired.extremes[1].sum():
        return 1.0
    return max(sign_flip(case, seed) for case in paired.cases)


def units_to_settle(differences: Floats, margin: float, alpha: float) -> int | None:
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
    enough = sizes[detected | (mean + reach < margin)]
    return int(enough[0]) if len(enough) else None
