"""What a plan could detect, by seeded simulation through the product's own decision rule.

An effect solves (or breaks) a random share of the units outright. That is its noisiest form, so
neither many repeats nor a reader that never disagrees with itself seem to do away with tasks.
"""

from bisect import bisect_left
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ctxlab.analysis.cells import complete
from ctxlab.analysis.early_stopping import checkpoints
from ctxlab.analysis.grid import Grid, unit_means
from ctxlab.analysis.intervals import ALPHA, TOLERANCE, Floats
from ctxlab.analysis.pairs import pairs
from ctxlab.analysis.verdict import POWER, Paired, judge
from ctxlab.core.design import Design
from ctxlab.errors import InputError

_WAVES = 500
_SIMULATED_UNITS = 300
"""Past this the rule is as good as a z test, whose power has a formula."""
_MOST_UNITS = 10_000_000
_MOST_REPEATS = 12

Shape = tuple[int, int]
"""Units by waves."""


@dataclass(frozen=True)
class Assumed:
    """Every cell passes or fails on its own. Give one repeat if decoding is deterministic."""

    baseline: float | None = None
    """The baseline's pass rate. None puts the arms either side of 50%, the noisiest case."""
    repeats: int = 1

    def __post_init__(self) -> None:
        if self.baseline is not None and not 0 <= self.baseline <= 1:
            raise InputError(f"A pass rate of {self.baseline} is impossible. Give 0 to 1.")

    def level(self, effect: float) -> float:
        """The baseline's mean score."""
        return (1 - effect) / 2 if self.baseline is None else self.baseline

    def draw(self, level: float, shape: Shape, rng: np.random.Generator) -> Floats:
        """The scores of two arms that do not differ, along a last axis."""
        luck = rng.random((*shape, 2, min(self.repeats, _MOST_REPEATS)))
        return np.asarray((luck < level).mean(axis=-1))


@dataclass(frozen=True)
class Measured:
    """Units resampled from an A/A calibration."""

    scores: Floats
    """Units by the two identical arms."""

    @property
    def spread(self) -> float:
        """The standard deviation of a unit's difference when nothing differs."""
        return sqrt(float(np.mean(np.diff(self.scores) ** 2)))

    def level(self, effect: float) -> float:
        return float(self.scores.mean())

    def draw(self, level: float, shape: Shape, rng: np.random.Generator) -> Floats:
        scores = np.rint(self.scores * 60) / 60  # on a lattice the sign-flip test is quick
        either_way = np.concatenate([scores, scores[:, ::-1]])
        return either_way[rng.integers(len(either_way), size=shape)]


Noise = Assumed | Measured


def _room(noise: Noise, effect: float) -> float:
    return 1 - noise.level(effect) if effect > 0 else noise.level(effect)


def possible(noise: Noise, effect: float) -> bool:
    return abs(effect) <= min(1, _room(noise, effect)) + TOLERANCE


def differences(noise: Noise, effect: float, shape: Shape, seed: int) -> Floats:
    """Their expectation is `effect`: nothing is clipped."""
    luck, selection = np.random.default_rng(seed).spawn(2)
    scores = noise.draw(noise.level(effect), shape, luck)
    moved = selection.random(shape) * _room(noise, effect) < abs(effect)
    return np.asarray(np.where(moved, float(effect > 0), scores[..., 1]) - scores[..., 0])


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
    """The chance of `helped`; of `harmed` for a negative effect, and of `no_effect` for none.

    It errs low: Holm is taken at its strictest, and only the last look is counted.
    """
    if not possible(noise, effect):
        raise InputError(
            f"An effect of {effect:+g} would take the score outside 0 to 1. "
            f"Give one no larger than {min(1, _room(noise, effect)):.2f}."
        )
    margin, seed = design.decision.margin, abs(design.seed)
    alpha = ALPHA
    if design.decision.stop_early:
        alpha = checkpoints([1] * min(units, 1000), design.rule)[-1].alpha
    family = max(1, list(pairs(design).values()).count("arm")) if effect else 1
    waves = differences(noise, effect, (min(units, _SIMULATED_UNITS), _WAVES), seed)
    if units > _SIMULATED_UNITS:
        error, z = sqrt(float(waves.var()) * units + 2) / units, ndtri(1 - alpha / family / 2)
        if effect:
            return float(ndtr(abs(effect) / error - z))
        return max(0.0, 2 * float(ndtr(margin / error - z)) - 1)
    judged = [judge([Paired(wave)], margin, alpha, rule=design.rule)[0] for wave in waves.T]
    if not effect:
        return sum(each.verdict == "no_effect" for each in judged) / _WAVES
    wanted = "helped" if effect > 0 else "harmed"
    return sum(each.verdict == wanted and each.p * family < ALPHA for each in judged) / _WAVES


def detectable_effect(noise: Noise, design: Design, units: int) -> float | None:
    """The smallest gain, in whole points, that is found 80% of the time; None if none is."""
    gains = [points / 100 for points in range(1, 101) if possible(noise, points / 100)]
    at = bisect_left(gains, True, key=lambda gain: power(noise, design, units, gain) >= POWER)
    return gains[at] if at < len(gains) else None


def units_needed(noise: Noise, design: Design, effect: float) -> int | None:
    """The fewest independent tasks that find this effect 80% of the time, to within about 10%."""
    sizes = sorted({ceil(size) for size in np.geomspace(2, _MOST_UNITS, 512)})
    at = bisect_left(sizes, True, key=lambda size: power(noise, design, size, effect) >= POWER)
    return sizes[at] if at < len(sizes) else None
