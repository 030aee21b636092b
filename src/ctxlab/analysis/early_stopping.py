"""Early stopping: when a wave is analysed, and what share of the error rate each analysis spends.

The shares add up to 5%, so all the intervals hold at once and any of them may be the last. The wave
and the report ask the same question of the same cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctxlab.analysis.cells import complete
from ctxlab.analysis.comparisons import Evidence, verdicts
from ctxlab.analysis.grid import Grid, Pair
from ctxlab.analysis.intervals import ALPHA
from ctxlab.analysis.pairs import pairs
from ctxlab.analysis.results import Stop
from ctxlab.core.design import LATEST_RULE, ArmRole, Design, Rule

_INTERIM_ALPHA = 0.004
_MOST_INTERIM = 6
_SPACING = 1.5
_FEWEST_UNITS = 16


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
        Checkpoint(end + 1, int(reached[end]), _INTERIM_ALPHA)
        for end in sorted(ends)
        if reached[end] < total
    ]
    return [*interim, Checkpoint(len(block_units), total, ALPHA - _INTERIM_ALPHA * len(interim))]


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
    return all(judged[pair][0].verdict != "inconclusive" for pair in evidence.family)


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
