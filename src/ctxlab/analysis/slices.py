"""Slices: a comparison within the tasks that share a column's value.

A slice stands out when its difference is unlike that of the other tasks. Holm's correction covers
all of a reader's slices, of every column and comparison.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ctxlab.analysis.comparisons import Evidence
from ctxlab.analysis.grid import Grid, Pair, pair_up, unit_means
from ctxlab.analysis.intervals import ALPHA, Floats
from ctxlab.analysis.permutation import holm
from ctxlab.analysis.results import Comparison, Slice
from ctxlab.analysis.verdict import Judgement, Paired, judge
from ctxlab.core.design import Design

FEWEST_UNITS = 6
"""A smaller slice is shown but not tested, so it takes no power from the others."""


@dataclass(frozen=True)
class Split:
    """One slice of one comparison, and the rest of that comparison's tasks."""

    pair: Pair
    column: str
    value: str
    tasks: int
    inside: Paired
    rest: Floats

    @property
    def testable(self) -> bool:
        return min(len(self.inside.observed), len(self.rest)) >= FEWEST_UNITS


def with_slices(
    found: Sequence[Comparison], evidence: Sequence[Evidence], labels: pd.DataFrame
) -> list[Comparison]:
    """Return one reader's comparisons with their slices. `labels` has a row for each task id."""
    splits = [
        split
        for each in evidence
        for pair in each.pairs
        for split in _splits(each.grid, pair, labels)
    ]
    by_pair: dict[Pair, list[Slice]] = {}
    for split, judged in zip(splits, judge_slices(splits, evidence[0].design), strict=True):
        by_pair.setdefault(split.pair, []).append(judged)
    return [_add(each, by_pair.get((each.baseline, each.condition), ())) for each in found]


def judge_slices(splits: Sequence[Split], design: Design) -> list[Slice]:
    """A slice's own verdict is corrected too: beside one that gains much, all others stand out."""

    def judged(family: Sequence[Split], alpha: float) -> list[Judgement]:
        inside = [split.inside for split in family]
        return judge(inside, design.decision.margin, alpha, design.seed, design.rule)

    # Labels correct a whole comparison, and a judge may lean otherwise within a slice.
    tested = {at: it for at, it in enumerate(splits) if it.testable and not design.needs_labels}
    adjusted = holm([_unlike(split.inside.observed, split.rest) for split in tested.values()])
    standing_out = {at for at, p in zip(tested, adjusted, strict=True) if p < ALPHA}
    # Only a loss is named, so the test is one-sided.
    verdicts = judged(list(tested.values()), 2 * ALPHA) if standing_out else []
    losing = {at for at, it in zip(tested, verdicts, strict=False) if it.verdict == "harmed"}
    return [
        Slice(
            column=split.column,
            value=split.value,
            tasks=split.tasks,
            difference=float(split.inside.observed.mean()) if split.tasks else None,
            interval=(-1, 1) if design.needs_labels else judged([split], ALPHA)[0].interval,
            stands_out=at in standing_out,
            harmed=at in standing_out and at in losing,
        )
        for at, split in enumerate(splits)
    ]


def _splits(grid: Grid, pair: Pair, labels: pd.DataFrame) -> Iterator[Split]:
    baseline, condition = (grid.scores[arm] for arm in pair)
    planned, differences = grid.planned(pair), grid.differences(pair)
    scored = ~np.isnan(differences)
    for column, texts in labels.reindex(grid.task_ids).fillna("").items():
        codes, values = pd.factorize(texts, sort=True)
        for code in np.unique(codes[planned]):
            own = codes == code
            inside = pair_up(baseline, condition, grid.unit, own & planned)
            rest = unit_means(differences, grid.unit, ~own & scored)
            yield Split(pair, str(column), values[code], int((own & scored).sum()), inside, rest)


def _unlike(inside: Floats, rest: Floats) -> float:
    """Return the two-sided p of Welch's test, which lets a slice be noisier than the rest.

    Neither side is taken as quieter than the whole, or missing a rare loss would make it stand out.
    """
    whole = float(np.concatenate([inside, rest]).var(ddof=1))
    errors = [(max(_padded_variance(it), whole) / len(it), len(it) - 1) for it in (inside, rest)]
    variance = sum(error for error, _ in errors)
    degrees = variance**2 / sum(error**2 / own for error, own in errors)
    return 2 * float(stdtr(degrees, -abs(inside.mean() - rest.mean()) / sqrt(variance)))


def _padded_variance(differences: Floats) -> float:
    """With one more unit a whole point from the mean, so that a slice of ties has some spread."""
    return float(differences.var()) + 1 / len(differences)


def _add(found: Comparison, slices: Collection[Slice]) -> Comparison:
    found = found.model_copy(update={"slices": tuple(slices)})
    if not any(each.harmed for each in slices):
        return found
    costs = found.costs
    if costs.saving in ("shown", "typical_only"):
        costs = costs.model_copy(update={"saving": "quality_unproven"})
    return found.model_copy(update={"warnings": ("slice_harmed", *found.warnings), "costs": costs})
