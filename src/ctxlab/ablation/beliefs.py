"""What a task's likely explanations say: what each item does, and which call would tell most."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from ctxlab.ablation.causes import DRAWS, Causes, Draws, Held, Ints, combinations, sides
from ctxlab.ablation.history import History, Kept
from ctxlab.analysis.intervals import Floats

_CANDIDATES = 48
_OUTCOMES = 8
"""Of a round's earlier calls, the likeliest outcomes that the choice of the next allows for."""


@dataclass(frozen=True)
class Effect:
    """What one item does to one task, on one measure."""

    item: str
    helps: bool
    chance: float
    needs: Kept
    """Other causes without which it does nothing."""
    unless: Kept
    """Other causes beside which it does nothing."""


@dataclass(frozen=True)
class Belief:
    """Explanations of one task's scores on one measure, each drawn as often as it is likely."""

    history: History
    causes: Causes
    draws: Sequence[Draws]

    def levels(self, held: Held) -> Ints:
        """Return the level that each draw predicts for each subset."""
        return np.concatenate(
            [np.take_along_axis(d.tables, combinations(held, d.items).T, 1) for d in self.draws]
        )

    def likeliest(self) -> tuple[tuple[str, ...], tuple[float, ...], float]:
        """Return the commonest draw's items and scores, and its share of the draws."""
        drawn = Counter(
            (tuple(items), tuple(table))
            for each in self.draws
            for items, table in zip(each.items.tolist(), each.tables.tolist(), strict=True)
        )
        (((items, table), count),) = drawn.most_common(1)
        scores = tuple(self.causes.means[list(table)].round(1).tolist())
        return tuple(self.history.items[at] for at in items), scores, count / DRAWS

    def residuals(self) -> Floats:
        """Return how far each score was from each draw's level, unless that is the erratic one."""
        levels = self.levels(self.causes.held)
        distances: Floats = np.abs(self.causes.means[levels] - self.causes.values)
        return distances[levels < len(self.causes.levels)]

    def effects(self) -> Iterator[Effect]:
        """Yield each effect that is more likely than not."""
        moved = [each for draws in self.draws for each in self._moves(draws)]
        for (item, helps), count in Counter(each[:2] for each in moved).items():
            if count > DRAWS / 2:
                company = Counter(each[2:] for each in moved if each[:2] == (item, helps))
                items, needs, unless = company.most_common(1)[0][0]
                name = self.history.items[item]
                named = self._named(items, needs), self._named(items, unless) - {name}
                yield Effect(name, helps, count / DRAWS, *named)

    def _moves(self, draws: Draws) -> Iterator[tuple[int, bool, tuple[int, ...], int, int]]:
        """Yield an item, its direction, its set, and the bits that are on and off where it acts."""
        size, means = draws.items.shape[1], self.causes.means[draws.tables]
        sets = list(map(tuple, draws.items.tolist()))
        for bit in range(size):
            without, with_it = sides(size, bit)
            gains = means[:, with_it] - means[:, without]
            net = gains.sum(1)
            acts = gains * np.sign(net)[:, None] >= self.history.step
            needs = np.bitwise_and.reduce(np.where(acts, without, -1), axis=1).tolist()
            unless = np.bitwise_and.reduce(np.where(acts, ~without, -1), axis=1).tolist()
            for at in np.flatnonzero(acts.any(1) & (np.abs(net) >= self.history.step)).tolist():
                yield sets[at][bit], bool(net[at] > 0), sets[at], needs[at], unless[at]

    def _named(self, items: Sequence[int], bits: int) -> Kept:
        return frozenset(self.history.items[it] for at, it in enumerate(items) if bits >> at & 1)


@dataclass(frozen=True)
class Effort:
    probes: int
    """The most for a task in one round. More would take fewer waves, and more calls."""
    worth: float
    """The information that a call must be expected to give, as a share of what one can."""


def best_probes(beliefs: Sequence[Belief], effort: Effort, rng: np.random.Generator) -> list[Kept]:
    """Return the subsets that would best tell one task's explanations apart, on any measure."""
    history = beliefs[0].history
    held, subsets = _candidates(history, rng)
    forecasts = [_Forecast(belief, held) for belief in beliefs]
    chosen: list[int] = []
    while len(chosen) < effort.probes:
        gains = np.max([each.information() for each in forecasts], axis=0)
        gains[chosen] = 0
        if gains.max() < effort.worth:
            break
        chosen.append(int(gains.argmax()))
        for each in forecasts:
            each.allow_for(chosen[-1])
    return [subsets[at] for at in chosen]


class _Forecast:
    """What each draw predicts of each candidate, and what the calls already chosen may show."""

    def __init__(self, belief: Belief, held: Held) -> None:
        causes, levels = belief.causes, belief.levels(held)
        by_level = causes.noise.likelihood(causes.levels, causes.levels).T
        by_level /= by_level.sum(1, keepdims=True)
        self._chances = by_level[levels]
        self._noise = entr(by_level).sum(1)[levels]
        self._capacity = float(np.log(2) - entr([causes.noise.rate, 1 - causes.noise.rate]).sum())
        self._joint = np.full((1, DRAWS), 1 / DRAWS)
        """By outcome of the chosen calls, and draw."""

    def information(self) -> Floats:
        outcomes = self._joint.sum(1)
        given = np.einsum("od,dx->ox", self._joint, self._chances.reshape(DRAWS, -1))
        doubt = entr(given / outcomes[:, None]).reshape(len(outcomes), *self._chances.shape[1:])
        gains: Floats = outcomes @ doubt.sum(2) - self._joint.sum(0) @ self._noise
        return gains / self._capacity

    def allow_for(self, candidate: int) -> None:
        joint = (self._joint[:, None] * self._chances[:, candidate].T).reshape(-1, DRAWS)
        joint = joint[np.argsort(-joint.sum(1), kind="stable")[:_OUTCOMES]]
        self._joint = joint / joint.sum()


def _candidates(history: History, rng: np.random.Generator) -> tuple[Held, list[Kept]]:
    """Random subsets, small and large. One is asked again only when few are left to ask."""
    shares = rng.beta(2, 2, (_CANDIDATES, 1))
    held = rng.random((_CANDIDATES, len(history.items))) < shares
    names = np.array(history.items)
    subsets = [frozenset(names[row].tolist()) for row in held]
    new = [at for at, kept in enumerate(subsets) if kept not in history.asked]
    if len(new) < _CANDIDATES / 4:
        return held, subsets
    return held[new], [subsets[at] for at in new]
