"""What a plan could detect, by seeded simulation through the product's own decision rule."""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ctxlab.analysis.cells import complete
from ctxlab.analysis.grid import Grid, unit_means
from ctxlab.analysis.intervals import ALPHA, TOLERANCE, Floats
from ctxlab.analysis.looks import looks
from ctxlab.analysis.pairs import pairs
from ctxlab.analysis.verdict import POWER, Paired, judge
from ctxlab.errors import InputError
from ctxlab.experiment.design import Design

_WAVES = 400
_SIMULATED_UNITS = 300
"""Past this the rule is as good as a z test, whose power has a formula."""
_MOST_UNITS = 10_000_000


class Noise(Protocol):
    def room(self, sign: float) -> float:
        """The largest effect that is possible in this direction."""

    def differences(self, effect: float, shape: tuple[int, int], seed: int) -> Floats:
        """Units by waves. Their expectation is `effect`: nothing is clipped."""


@dataclass(frozen=True)
class Assumed:
    """Every cell passes or fails on its own. Give one repeat if decoding is deterministic."""

    baseline: float | None = None
    """The baseline's pass rate. None puts the arms either side of 50%, the noisiest case."""
    repeats: int = 1

    def __post_init__(self) -> None:
        if self.baseline is not None and not 0 <= self.baseline <= 1:
            raise InputError(f"A pass rate of {self.baseline} is impossible. Give 0 to 1.")

    def room(self, sign: float) -> float:
        if self.baseline is None:
            return 1.0
        return 1 - self.baseline if sign > 0 else self.baseline

    def differences(self, effect: float, shape: tuple[int, int], seed: int) -> Floats:
        baseline = (1 - effect) / 2 if self.baseline is None else self.baseline
        luck = np.random.default_rng(seed).random((*shape, 2, self.repeats))
        scores = (luck < np.array([[baseline], [baseline + effect]])).mean(axis=-1)
        return np.asarray(scores[..., 1] - scores[..., 0])


@dataclass(frozen=True)
class Measured:
    """Units resampled from an A/A calibration.

    An effect solves (or breaks) a random share of the units outright. That is its noisiest form,
    and keeps a reader that never disagrees with itself from seeming to need no tasks.
    """

    scores: Floats
    """Units by the two identical arms."""

    @property
    def spread(self) -> float:
        """The standard deviation of a unit's difference when nothing differs."""
        return sqrt(float(np.mean(np.diff(self.scores) ** 2)))

    def room(self, sign: float) -> float:
        mean = float(self.scores.mean())
        return 1 - mean if sign > 0 else mean

    def differences(self, effect: float, shape: tuple[int, int], seed: int) -> Floats:
        luck = np.random.default_rng(seed).random((*shape, 2))
        scores = np.rint(self.scores * 60) / 60  # on a lattice the sign-flip test is quick
        either_way = np.concatenate([scores, scores[:, ::-1]])
        drawn = either_way[(luck[..., 0] * len(either_way)).astype(int)]
        moved = luck[..., 1] * self.room(effect) < abs(effect)
        return np.asarray(np.where(moved, float(effect > 0), drawn[..., 1]) - drawn[..., 0])


def measure(cells: pd.DataFrame, design: Design, reader: str) -> Measured | None:
    """The noise in a wave's first calibration arm, or None if it has no scored pair of cells."""
    frame = complete(cells)
    grid = Grid(frame[frame["reader"] == reader], [arm.name for arm in design.arms])
    for pair, role in pairs(design).items():
        tasks = ~np.isnan(grid.differences(pair))
        if role == "calibration" and tasks.any():
            means = [unit_means(grid.scores[arm].mean, grid.unit, tasks) for arm in pair]
            return Measured(np.column_stack(means))
    return None


def power(noise: Noise, design: Design, units: int, effect: float) -> float:
    """The chance of `helped`, or of `harmed` for a negative effect.

    It errs low: Holm is taken at its strictest, and only the last look is counted.
    """
    if not abs(effect) <= noise.room(effect) + TOLERANCE:
        raise InputError(
            f"An effect of {effect:+g} would take the score outside 0 to 1. "
            f"Give one no larger than {noise.room(effect):.2f}."
        )
    alpha, seed = _alpha(design, units), abs(design.seed)
    if units > _SIMULATED_UNITS:
        sample = noise.differences(effect, (_SIMULATED_UNITS, _WAVES), seed)
        error = sqrt((float(sample.var()) * units + 2) / units**2)
        return float(ndtr(abs(effect) / error - ndtri(1 - alpha / 2)))
    waves = noise.differences(effect, (units, _WAVES), seed).T
    wanted = "helped" if effect >= 0 else "harmed"
    verdicts = [judge([Paired(wave)], design.decision.margin, alpha)[0].verdict for wave in waves]
    return verdicts.count(wanted) / _WAVES


def detectable_effect(noise: Noise, design: Design, units: int) -> float | None:
    """The smallest gain, in whole points, that is found 80% of the time; None if none is."""
    gains = [points / 100 for points in range(1, int(noise.room(1) * 100 + TOLERANCE) + 1)]
    at = bisect_left(gains, True, key=lambda gain: power(noise, design, units, gain) >= POWER)
    return gains[at] if at < len(gains) else None


def units_needed(noise: Noise, design: Design, effect: float) -> int | None:
    """The fewest independent tasks that find this effect 80% of the time, to within 3%."""
    sizes = sorted({ceil(size) for size in np.geomspace(2, _MOST_UNITS, 512)})
    at = bisect_left(sizes, True, key=lambda size: power(noise, design, size, effect) >= POWER)
    return sizes[at] if at < len(sizes) else None


def _alpha(design: Design, units: int) -> float:
    alpha = looks([1] * min(units, 1000))[-1].alpha if design.decision.stop_early else ALPHA
    return alpha / max(1, list(pairs(design).values()).count("arm"))
