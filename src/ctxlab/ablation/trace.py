"""One task's search: which subsets of its items to try next, and what the answers show.

Two subsets that score differently must differ in an item that matters. Cutting the way from one
to the other ends at two subsets one item apart, which makes that item a cause. This goes on until
any two subsets that hold the same causes score alike. It assumes nothing of how items combine, so
it finds two that each suffice, two that need each other, and one that spoils another.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import combinations, count
from math import ceil, comb
from statistics import median

from ctxlab.analysis.intervals import TOLERANCE

Kept = frozenset[str]
"""The ids of the items that a bundle keeps."""

DEPTH = 3
"""Rounds from the whole bundle to one item. Fewer would take more calls."""


@dataclass(frozen=True)
class Effect:
    """What one item does to one task."""

    item: str
    helps: bool
    needs: Kept
    """Other causes without which it does nothing."""
    unless: Kept
    """Other causes beside which it does nothing."""


class Trace:
    """The subsets that one task has been tried with, and their scores."""

    def __init__(self, items: Sequence[str], step: float) -> None:
        """Scores less than `step` apart count as alike."""
        self.items, self.whole = tuple(items), frozenset(items)
        self._step = step - TOLERANCE
        self._asked: dict[Kept, list[float]] = {}
        self.scores: dict[Kept, float] = {}

    def record(self, kept: Kept, score: float) -> None:
        """The median stands, and a tie goes to the latest: no earlier score chose that one."""
        scores = self._asked.setdefault(kept, [])
        scores.append(score)
        self.scores[kept] = median(scores if len(scores) % 2 else [*scores, score])

    @property
    def noisy(self) -> bool:
        """Whether the same bytes ever got different scores."""
        return any(max(each) - min(each) >= self._step for each in self._asked.values())

    @property
    def ends_differ(self) -> bool:
        return self._differ(frozenset(), self.whole)

    @property
    def explained(self) -> bool:
        return self._gap(self.causes) is None

    @property
    def causes(self) -> Kept:
        """An item counts only once the difference that it makes has been seen again."""
        twice = [kept for kept, scores in self._asked.items() if len(scores) > 1]
        gaps = (a ^ b for a, b in combinations(twice, 2) if self._differ(a, b))
        return frozenset(item for gap in gaps if len(gap) == 1 for item in gap)

    def probes(self, suspects: Set[str], noisy: bool) -> list[Kept]:
        """What to ask next. `suspects` are the other tasks' causes, which are tried first."""
        causes = self.causes
        if not (gap := self._gap(causes)):
            hidden = not self.ends_differ and 1 - self.scores[self.whole] >= self._step
            return self._new(_separating(self.items)) if hidden and not causes else []
        start, end = gap
        once = [kept for kept in gap if len(self._asked[kept]) == 1]
        if len(start ^ end) == 1:
            return once + self._new(self._corners(causes | (start ^ end)))
        # A slip among the checks would otherwise start a whole search for nothing.
        if noisy and causes and once:
            return once
        return self._new(self._cuts(start, end, suspects))

    def effects(self) -> Iterator[Effect]:
        causes = self.causes
        levels = {
            held: median(self.scores[kept] for kept in group)
            for held, group in self._by_causes(causes).items()
        }
        for item in sorted(causes):
            gains = {
                held: gain
                for held in levels
                if abs(gain := levels.get(held | {item}, levels[held]) - levels[held]) >= self._step
            }
            if gains:
                helps = sum(gains.values()) >= 0
                where = [held for held, gain in gains.items() if (gain > 0) == helps]
                unless = causes.difference({item}, *where)
                yield Effect(item, helps, frozenset.intersection(*where), unless)

    def _differ(self, a: Kept, b: Kept) -> bool:
        return abs(self.scores[a] - self.scores[b]) >= self._step

    def _by_causes(self, causes: Kept) -> dict[Kept, list[Kept]]:
        groups = defaultdict(list)
        for kept in self.scores:
            groups[kept & causes].append(kept)
        return groups

    def _gap(self, causes: Kept) -> tuple[Kept, Kept] | None:
        """The closest two subsets whose different scores the causes do not account for."""
        pairs = (p for group in self._by_causes(causes).values() for p in combinations(group, 2))
        gaps = (pair for pair in pairs if self._differ(*pair))
        return min(gaps, key=lambda pair: len(pair[0] ^ pair[1]), default=None)

    def _cuts(self, start: Kept, end: Kept, suspects: Set[str]) -> Iterator[Kept]:
        """Subsets on the way from one to the other. In file order, so that they share prefixes."""
        start, end = sorted((start, end), key=len)
        changed = start ^ end
        way = [item for item in self.items if item in changed]
        way = [item for item in way if item in suspects] or way
        pieces = max(4, ceil(len(self.items) ** (1 / DEPTH) - TOLERANCE))
        for piece in range(1, pieces + 1):
            yield start.symmetric_difference(way[: len(way) * piece // pieces])

    def _corners(self, causes: Kept) -> Iterator[Kept]:
        """The causes with and without all else. If these agree, no other item has a say."""
        yield from (causes, self.whole - causes)
        for item in sorted(causes):
            yield from (causes - {item}, self.whole - {item})

    def _new(self, subsets: Iterator[Kept]) -> list[Kept]:
        return [kept for kept in dict.fromkeys(subsets) if kept not in self.scores]


def _separating(items: Sequence[str]) -> Iterator[Kept]:
    """The fewest subsets in which every item appears without every other (a Sperner family).

    A task that fails both with and without the bundle may have one item spoiling another.
    """
    size = next(size for size in count(2) if comb(size, size // 2) >= len(items))
    codes = list(zip(items, combinations(range(size), size // 2), strict=False))
    for subset in range(size):
        yield frozenset(item for item, code in codes if subset in code)
