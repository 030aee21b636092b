"""The subsets that each task has been tried with, and what each one scored on every measure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctxlab.analysis.intervals import TOLERANCE, Floats
from ctxlab.core.check import FRAME_PREFIX

Kept = frozenset[str]
"""The ids of the items that a bundle keeps."""
Scores = Mapping[str, float]
"""One reply's, by measure. Higher is better on each, and one that is unknown is left out."""

SCORE, HARM = "score", "harm"
"""The measures: the score, the avoiding of a harmful action, and each `check:NAME`."""


def scores_in(cells: pd.DataFrame) -> Iterator[tuple[str, str, Scores]]:
    """Yield the task, the condition and the scores of each cell that was sent."""
    sent = cells[cells["status"] != "skipped"]
    checks = [name for name in cells.columns if name.startswith(FRAME_PREFIX)]
    rows: list[dict[Any, Any]] = sent.to_dict("records")
    for row in rows:
        scores = {name: float(row[name]) for name in (SCORE, *checks) if pd.notna(row[name])}
        if pd.notna(row["harmful"]):
            scores[HARM] = 1 - float(row["harmful"])
        yield row["task"], row["condition"], scores


class History:
    """One task's calls."""

    def __init__(self, items: Sequence[str], margin: float) -> None:
        """Scores less than `margin` apart count as alike."""
        self.items, self.whole = tuple(items), frozenset(items)
        self.step = margin - TOLERANCE
        self.asked: dict[Kept, list[Scores]] = {}
        self._by_measure: dict[str, list[tuple[Kept, float]]] = defaultdict(list)

    def record(self, kept: Kept, scores: Scores) -> None:
        """To the search, but not to a verdict, a cut-off reply scores 0."""
        kept, scores = kept & self.whole, {SCORE: 0.0, **scores}
        self.asked.setdefault(kept, []).append(scores)
        for measure, value in scores.items():
            self._by_measure[measure].append((kept, value))

    @property
    def measures(self) -> list[str]:
        return sorted(self._by_measure)

    def arrays(self, measure: str) -> tuple[NDArray[np.bool_], Floats]:
        """Return which items each call held, and what it scored."""
        subsets, values = zip(*self._by_measure[measure], strict=True)
        return np.array([[it in kept for it in self.items] for kept in subsets]), np.array(values)

    def values(self, kept: Kept, measure: str) -> list[float]:
        return [each[measure] for each in self.asked.get(kept & self.whole, ()) if measure in each]

    def does_worse_with(self, kept: Kept) -> bool:
        """Whether every call with `kept` fell short of every call with the whole, on a measure."""
        both = ((self.values(self.whole, m), self.values(kept, m)) for m in self.measures)
        return any(min(whole) - max(less) >= self.step for whole, less in both if whole and less)

    @property
    def ends_differ(self) -> bool:
        """Whether the whole and the empty bundle scored differently on any measure."""
        ends = ((self.values(self.whole, m), self.values(frozenset(), m)) for m in self.measures)
        return any(abs(np.mean(a) - np.mean(b)) >= self.step for a, b in ends if a and b)

    @property
    def noisy(self) -> bool:
        """Whether the same bytes ever got different scores."""
        repeats = (self.values(kept, measure) for kept in self.asked for measure in self.measures)
        return any(max(each) - min(each) >= self.step for each in repeats if each)
