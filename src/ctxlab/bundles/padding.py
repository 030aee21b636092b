"""A bundle in the midst of filler. Pure."""

import random
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from ctxlab.bundles.bundle import Bundle, Part
from ctxlab.records import Frozen


class Place(Frozen):
    """Where a `pad` condition put its bundle, as `cells.construction` records it."""

    sweep: str
    unpadded: str
    length: int
    depth: float

    @property
    def name(self) -> str:
        """Of the condition: SWEEP-LENGTH-DEPTH, with the depth as a percentage."""
        return f"{self.sweep}-{self.length}-{self.depth * 100:g}"


def shuffled(passages: Sequence[str], seed: int) -> Iterator[str]:
    """Each passage comes once before any comes again."""
    rng = random.Random(f"passages {seed}")
    while True:
        yield from rng.sample(passages, len(passages))


class Filler:
    """One run of passages for every task, length and depth, so that only those two vary."""

    def __init__(self, passages: Iterator[str], count: Callable[[str], int]) -> None:
        self._source, self._count = passages, count
        self._passages: list[str] = []
        self._ends = [0]
        """The tokens in the first n passages."""

    def around(self, bundle: Bundle, spare: int, depth: float) -> Bundle:
        """About `spare` tokens, of which the share `depth` comes before the bundle."""
        while self._ends[-1] < spare:
            self._passages.append(passage := next(self._source) + "\n\n")
            # A blank line may cost one token at the end of a text, and two within it.
            within = self._count(passage * 2) - self._count(passage)
            self._ends.append(self._ends[-1] + max(1, within))
        used = max(1, self._nearest(spare))
        cut = self._nearest(self._ends[used] * depth)
        before, after = "".join(self._passages[:cut]), "".join(self._passages[cut:used])
        parts = (
            Part(id="", text=before),
            *bundle.parts,
            Part(id="", text=after and "\n\n" + after.rstrip()),
        )
        return Bundle(parts=tuple(part for part in parts if part.text), compiler="pad")

    def _nearest(self, tokens: float) -> int:
        above = bisect_left(self._ends, tokens)
        return min(above, max(0, above - 1), key=lambda n: abs(self._ends[n] - tokens))
