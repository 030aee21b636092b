"""Early stopping: when a wave is analysed, and what share of the error rate each analysis spends.

The looks err 5% of the time between them, so all the intervals hold at once and any of them may be
the last. The wave and the report ask the same question of the same cells.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import sqrt

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ctxlab.analysis.cells import complete
from ctxlab.analysis.comparisons import Evidence, verdicts
from ctxlab.analysis.grid import Grid, Pair
from ctxlab.analysis.intervals import ALPHA, Floats
from ctxlab.analysis.pairs import pairs
from ctxlab.analysis.results import Stop
from ctxlab.analysis.verdict import Judgement
from ctxlab.core.design import LATEST_RULE, ArmRole, Design, Rule

_INTERIM_ALPHA = {1: 0.004, 2: 0.002}
"""By the rule's version."""
_MOST_INTERIM = 6
_SPACING = 1.5
_FEWEST_UNITS = 16
_POINTS = 400


@dataclass(frozen=True)
class Checkpoint:
    blocks: int
    units: int
    alpha: float


def checkpoints(block_units: Sequence[int], rule: Rule = LATEST_RULE) -> list[Checkpoint]:
    """The analyses of a plan whose blocks hold these numbers of units. The last is of it all."""
    reached = np.cumsum(block_units)
    total = sum(block_units)
    targets = [round(total / _SPACING**step) for step in range(1, _MOST_INTERIM + 1)]
    ends = {int(np.searchsorted(reached, units)) for units in targets if units >= _FEWEST_UNITS}
    interim = [
        Checkpoint(end + 1, int(reached[end]), _INTERIM_ALPHA[rule])
        for end in sorted(ends)
        if reached[end] < total
    ]
    if rule == 1 or not interim:
        last = ALPHA - _INTERIM_ALPHA[rule] * len(interim)
    else:
        last = _last_alpha(tuple(interim), total)
    return [*interim, Checkpoint(len(block_units), total, last)]


@lru_cache(maxsize=256)
def _last_alpha(interim: tuple[Checkpoint, ...], total: int) -> float:
    """The level that brings the chance of an error at any look to 5%, for a normal sum.

    Looks share their tasks and so tend to err together, which leaves more than subtraction does.
    """
    sums, mass, seen = np.zeros(1), np.ones(1), 0

    def below(limits: Floats, units: int) -> Floats:
        """The chance that no look so far has erred, and that the sum is then below each limit."""
        return np.asarray(ndtr((limits[:, None] - sums) / sqrt(units - seen)) @ mass)

    def too_often(alpha: float) -> bool:
        limit = ndtri(1 - alpha / 2) * sqrt(total)
        return bool(np.diff(below(np.array([-limit, limit]), total))[0] < 1 - ALPHA)

    for look in interim:
        if look.units > seen:  # a block of control tasks alone adds none
            edges = np.linspace(-1, 1, _POINTS + 1) * ndtri(1 - look.alpha / 2) * sqrt(look.units)
            mass = np.diff(below(edges, look.units))
            sums, seen = (edges[1:] + edges[:-1]) / 2, look.units
    levels = (np.arange(1, 501) * ALPHA / 500).tolist()
    return round(float(levels[bisect_left(levels, True, key=too_often) - 1]), 4)


def settled(cells: pd.DataFrame, design: Design, reader: str, block: int = 0) -> bool:
    """May this reader's pending cells from `block` on be skipped? `cells` holds every planned cell.

    Only at a planned look, and only if every comparison of the Holm family has a verdict.
    """
    if not design.decision.stop_early:
        return False
    frame = complete(cells)
    own = frame[frame["reader"] == reader]
    if own.empty:
        return False
    unsent = (own["status"] == "pending") & (own["block"] >= block)
    evidence = evidence_before(own, unsent, design, pairs(design))
    if evidence.stopped is None or not evidence.family:
        return False
    judged = verdicts(evidence)
    return all(
        final(judged[pair][0], design.decision.margin, design.rule) for pair in evidence.family
    )


def final(judgement: Judgement, margin: float, rule: Rule = LATEST_RULE) -> bool:
    """Whether a wave may stop on this. It does not stop just short of showing `no_worse`."""
    just_short = judgement.interval[0] > -margin and not judgement.no_worse
    return judgement.verdict != "inconclusive" and not (just_short and rule > 1)


def evidence_before(
    cells: pd.DataFrame, unsent: "pd.Series[bool]", design: Design, chosen: dict[Pair, ArmRole]
) -> Evidence:
    """One reader's cells as far as the look that ends just before the first unsent one.

    A halt anywhere else was not planned: it gets the last look, where unsent cells are missing.
    """
    reader, arms = str(cells["reader"].iloc[0]), [arm.name for arm in design.arms]
    if not design.decision.stop_early:
        return Evidence(reader, Grid(cells, arms), design, chosen, ALPHA)
    blocks = np.unique(cells["block"])
    tasks = cells[~cells["control"]].drop_duplicates("task")
    units = tasks[(tasks["family"] == "") | ~tasks["family"].duplicated()]
    *interim, last = checkpoints(
        units["block"].value_counts().reindex(blocks, fill_value=0).tolist(), design.rule
    )
    first_unsent = cells["block"][unsent].min()
    for look in interim:
        if blocks[look.blocks] == first_unsent:
            grid = Grid(cells[cells["block"] < first_unsent], arms)
            stop = Stop(units=look.units, planned_units=last.units)
            return Evidence(reader, grid, design, chosen, look.alpha, stop)
    return Evidence(reader, Grid(cells, arms), design, chosen, last.alpha)
