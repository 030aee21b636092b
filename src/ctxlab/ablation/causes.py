"""Which items cause one task's scores on one measure: a Bayesian model that allows for noise.

An explanation is a set of up to four items, and a level of the score for each combination of
them. Any table of levels is allowed, so two items may each suffice, need each other, or spoil one
another. A call misses its level at some rate, and one level is "erratic": anything may come of it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from math import factorial, isclose, log

import numpy as np
from numpy.typing import NDArray

from ctxlab.analysis.intervals import Floats

Ints = NDArray[np.intp]
Held = NDArray[np.bool_]
"""A row for each subset, and a column for each item."""
Explanation = tuple[tuple[int, ...], tuple[float, ...]]
"""Its items, and the score for each combination of them."""

SIZE_PRIOR = (0.15, 0.5, 0.27, 0.06, 0.02)
"""Of an explanation with no item, with one, and so on."""
EXTENDED = (1, 40, 4, 1)
"""How many of the likeliest sets of each size are tried with one item more."""
ERRATIC_PRIOR = 0.06
DRAWS = 200


@dataclass(frozen=True)
class Noise:
    rate: float
    """How often a call misses its level."""
    width: float
    """How far from its level a score must be to count wholly as a miss."""

    def is_near(self, other: "Noise") -> bool:
        return isclose(self.rate, other.rate, rel_tol=0.3)

    def miss(self, values: Floats, levels: Floats) -> Floats:
        return np.minimum(1.0, np.abs(values - levels) / self.width)

    def likelihood(self, values: Floats, levels: Floats) -> Floats:
        """Return a row for each value, and a column for each level. The erratic one is last."""
        odds = (self.rate / (1 - self.rate)) ** self.miss(values[:, None], levels)
        return np.column_stack([(1 - self.rate) * odds, np.full(len(values), 1 / len(levels))])


@dataclass(frozen=True)
class _Sets:
    """The sets of one size. A combination's number has a bit for each of the set's items."""

    items: Ints
    log_weights: Floats
    """The likelihood, times the prior of its size."""
    tables: Floats
    """By level, set and combination: the probability of that level."""
    matters: Floats
    """By set and item: the probability that the table depends on that item."""


@dataclass(frozen=True)
class Draws:
    """Explanations of one size, drawn from the posterior."""

    items: Ints
    tables: Ints
    """By draw and combination: the level."""


class Causes:
    def __init__(
        self, held: Held, values: Floats, step: float, noise: Noise, prior: Floats
    ) -> None:
        """`prior` is each item's chance of being a cause, which guides the choice of sets."""
        self.held, self.values, self.noise = held, values, noise
        self.levels = _levels(values, step)
        self.means = np.append(self.levels, self.levels.mean())
        """The score to expect at each level."""
        self._log_likelihood = np.log(noise.likelihood(values, self.levels))
        self._sets = [self._scored(np.zeros((1, 0), np.intp))]
        for count in EXTENDED[: held.shape[1]]:
            last = self._sets[-1]
            logs = last.log_weights + np.log(prior)[last.items].sum(1)
            best = np.argsort(-logs, kind="stable")[:count]
            self._sets.append(self._scored(_extended(last.items[best], held.shape[1])))
        self._sizes = np.repeat(range(len(self._sets)), [len(each.items) for each in self._sets])
        self._owners = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._items = np.concatenate([each.items.ravel() for each in self._sets])
        self._matters = np.concatenate([each.matters.ravel() for each in self._sets])
        """These three have an entry for each item of each set."""
        self._log_weights = np.concatenate([each.log_weights for each in self._sets])

    def chances(self, prior: Floats) -> Floats:
        """Return each item's probability of being a cause."""
        weights = _normalised(self._logs(prior))[self._owners] * self._matters
        return np.bincount(self._items, weights, len(prior)).astype(float)

    def draw(
        self, prior: Floats, borrowed: Mapping[Explanation, float], rng: np.random.Generator
    ) -> Iterator[Draws]:
        """`borrowed` are other tasks' explanations, with the prior weight that each gains here."""
        others = [self._nearest(*each) for each in borrowed]
        logs = np.log(list(borrowed.values())) + [self._log_fit(each) for each in others]
        counts = rng.multinomial(DRAWS, _normalised(np.append(self._logs(prior), logs)))
        own, copies = np.split(counts, [len(self._sizes)])
        for size, sets in enumerate(self._sets):
            if len(chosen := np.repeat(np.arange(len(sets.items)), own[self._sizes == size])):
                below = sets.tables[:-1, chosen].cumsum(0)
                yield Draws(sets.items[chosen], (rng.random(below.shape[1:]) > below).sum(0))
        for other, count in zip(others, copies, strict=True):
            if count:
                yield Draws(other.items.repeat(count, 0), other.tables.repeat(count, 0))

    def _nearest(self, items: tuple[int, ...], scores: tuple[float, ...]) -> Draws:
        table = np.abs(np.subtract.outer(scores, self.levels)).argmin(1)
        return Draws(np.array([items], np.intp), table[None])

    def _log_fit(self, one: Draws) -> float:
        levels = one.tables[0, combinations(self.held, one.items)]
        return float(np.take_along_axis(self._log_likelihood, levels, 1).sum())

    def _logs(self, prior: Floats) -> Floats:
        logs: Floats = self._log_weights + np.bincount(self._owners, np.log(prior)[self._items])
        return logs

    def _scored(self, items: Ints) -> _Sets:
        count, size = items.shape
        places = (combinations(self.held, items) + (np.arange(count) << size)).ravel()
        sums = [
            np.bincount(places, np.repeat(column, count), count << size)
            for column in self._log_likelihood.T
        ]
        logs = np.reshape(sums, (-1, count, 1 << size))
        steady = (1 - ERRATIC_PRIOR) / len(self.levels)
        prior = np.append(np.full(len(self.levels), steady), ERRATIC_PRIOR)
        most = logs.max(0)
        joint = np.exp(logs - most) * prior[:, None, None]
        tables = joint / (total := joint.sum(0))
        matters = np.empty((count, size))
        for bit in range(size):
            without, with_it = sides(size, bit)
            matters[:, bit] = 1 - (tables[..., without] * tables[..., with_it]).sum(0).prod(1)
        log_weights = (np.log(total) + most).sum(1) + log(SIZE_PRIOR[size] * factorial(size))
        return _Sets(items, log_weights, tables, matters)


def combinations(held: Held, items: Ints) -> Ints:
    """Return, by subset and set, the number of the combination that the subset holds."""
    numbers = np.zeros((len(held), len(items)), np.intp)
    for bit, column in enumerate(items.T):
        numbers += held[:, column] * (1 << bit)
    return numbers


@cache
def sides(size: int, bit: int) -> tuple[Ints, Ints]:
    """Return the combinations without an item, and the same ones with it."""
    without = np.flatnonzero(np.arange(1 << size) >> bit & 1 == 0)
    return without, without | 1 << bit


def _normalised(logs: Floats) -> Floats:
    weights: Floats = np.exp(logs - logs.max())
    return weights / float(weights.sum())


def _levels(values: Floats, step: float) -> Floats:
    """0, 1 and the scores seen, less those within a step of a lower one."""
    levels = [0.0]
    for value in np.unique(values):
        if value - levels[-1] >= step and 1 - value >= step:
            levels.append(float(value))
    return np.array([*levels, 1.0])


def _extended(sets: Ints, items: int) -> Ints:
    """Return every distinct set that has one item more than one of `sets`."""
    added = np.tile(np.arange(items), len(sets))
    longer = np.sort(np.column_stack([np.repeat(sets, items, axis=0), added]))
    longer = longer[(np.diff(longer) > 0).all(1)]
    _, first = np.unique(longer @ items ** np.arange(longer.shape[1]), return_index=True)
    distinct: Ints = longer[first]
    return distinct
