"""Whether a context changed what the reader did, which is apart from whether it did better."""

import numpy as np

from ctxlab.analysis.grid import Codes, Grid, Pair
from ctxlab.analysis.intervals import TOLERANCE, Floats
from ctxlab.analysis.results import Change, Influence

Rows = tuple[Codes, Codes]


def influence(grid: Grid, pair: Pair) -> Influence:
    arms, repeats = grid.matched(pair), _successive_repeats(grid, pair)

    def change(values: Floats) -> Change:
        return Change(between_arms=_share(values, arms), between_repeats=_share(values, repeats))

    return Influence(
        reply=change(_labels(grid, "reply_digest")),
        action=change(_labels(grid, "action")),
        score=change(grid.numbers("score")),
    )


def tasks_changed(grid: Grid, pair: Pair, column: str) -> int | None:
    left, right = grid.matched(pair)
    labels = _labels(grid, column)
    gaps = np.abs(labels[left] - labels[right])
    return None if np.isnan(gaps).all() else len(np.unique(grid.task[left][gaps > 0]))


def _labels(grid: Grid, column: str) -> Floats:
    """NaN where unknown, and for a reply that was cut off or came without its bundle.

    A reply that did not parse took no action, which is known and differs from every action.
    """
    codes, status = grid.codes(column), grid.cells["status"]
    known = (grid.scored | (status == "unreviewed").to_numpy(bool)) & (codes >= 0)
    if column == "action" and known.any():
        known |= (status == "unparsed").to_numpy(bool)
    return np.where(known, codes, np.nan)


def _successive_repeats(grid: Grid, pair: Pair) -> Rows:
    rows = np.flatnonzero((grid.rows[pair[0]] | grid.rows[pair[1]]) & ~grid.control[grid.task])
    series = grid.task[rows] * 2 + grid.rows[pair[1]][rows]
    order = np.lexsort((grid.numbers("repeat")[rows], series))
    rows, follows = rows[order], np.diff(series[order]) == 0
    return rows[:-1][follows], rows[1:][follows]


def _share(values: Floats, rows: Rows) -> float | None:
    gaps = np.abs(values[rows[0]] - values[rows[1]])
    gaps = gaps[~np.isnan(gaps)]
    return float(np.mean(gaps > TOLERANCE)) if len(gaps) else None
