"""Seeded prose that bears on no task, and bundles padded with it. Pure."""

import random
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from ctxlab.bundles.bundle import Bundle, Part
from ctxlab.records import Frozen

_SUBJECTS = (
    "the orchard", "a narrow path", "the old harbour", "morning fog", "the lower meadow",
    "a stone bridge", "the river bank", "evening light", "the village square", "a row of poplars",
    "the mill pond", "a gravel lane", "the north slope", "late snow", "the kitchen garden",
)  # fmt: skip
_VERBS = (
    "lies beside", "looks toward", "fades behind", "curves around", "rests above", "shelters",
    "borders", "stretches past", "drifts across", "rises beyond",
)  # fmt: skip
_ENDINGS = (
    "in early spring", "after the rain", "for most of the year", "when the wind is calm",
    "on clear days", "before the harvest", "through the winter", "as the tide turns",
)  # fmt: skip
_MARKS = re.compile(r"[ \t]*(?:(?:#{1,6}|[-*+>]|\d{1,3}[.)])[ \t]+)?")


def sentences(seed: int | str) -> Iterator[str]:
    rng = random.Random(f"filler {seed}")
    while True:
        subject, other = rng.sample(_SUBJECTS, 2)
        yield f"{subject.capitalize()} {rng.choice(_VERBS)} {other} {rng.choice(_ENDINGS)}."


def same_shape(text: str, count: Callable[[str], int], seed: int | str) -> str:
    """Keep the lines, headings and list marks of `text`, and about its tokens; replace the rest."""
    words = (word for sentence in sentences(seed) for word in sentence.split())
    lines, owed = [], 0
    for line in text.splitlines(keepends=True):
        content = line.rstrip()
        body = _MARKS.sub("", content, count=1)
        marks, ending = content[: len(content) - len(body)], line[len(content) :]
        chosen: list[str] = []
        if body:
            owed += count(body)
            while owed > 0 or not chosen:
                chosen.append(next(words))
                owed -= count(f" {chosen[-1]}" if len(chosen) > 1 else chosen[-1])
        lines.append(marks + " ".join(chosen) + ending)
    return "".join(lines)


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
