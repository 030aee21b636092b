"""Racing: at planned looks, a condition that is shown to be behind the leader gets no more calls.

The wave and the report read the same thing, the cells: which conditions ran how far, and what they
scored. Stored waves rest on the constants here, so a change needs a new version of the rule.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ctxlab.analysis.comparisons import Evidence, verdicts
from ctxlab.analysis.grid import Grid, Mask, Pair, pair_up, unit_means
from ctxlab.analysis.intervals import ALPHA
from ctxlab.analysis.pairs import pairs
from ctxlab.analysis.results import Dropped, Standing, Stop
from ctxlab.analysis.verdict import judge
from ctxlab.core.design import ArmRole, Design

_MOST_INTERIM = 8
_SPACING = 1.4
_FEWEST_UNITS = 16


@dataclass(frozen=True)
class Look:
    before: int
    """It sees the blocks before this one."""
    units: int
    alpha: float
    """Its share of the verdicts' error rate."""


class Race:
    """One reader's race, from all its planned cells as `complete` gives them."""

    def __init__(self, cells: pd.DataFrame, design: Design) -> None:
        self._design, self._reader = design, str(cells["reader"].iloc[0])
        self.grid = grid = Grid(cells, [arm.name for arm in design.arms])
        block = cells["block"].to_numpy(int)
        self._block = block[np.unique(grid.task, return_index=True)[1]]
        one_of_each_unit = np.unique(grid.unit[~grid.control], return_index=True)[1]
        self.looks = looks(self._block[~grid.control][one_of_each_unit].tolist(), int(block.max()))
        self._contenders = [
            arm.name for arm in design.arms if arm.role == "arm" and arm.name != design.control
        ]
        skipped = (cells["skip"] == "stopped").to_numpy(bool)
        self._ends = {arm: self._look_at(block[own & skipped]) for arm, own in grid.rows.items()}
        self._grids = {self.looks[-1]: grid}

    def running(self, block: int) -> set[str]:
        """Return the conditions whose cells in this block are to be sent."""
        going = {arm for arm, end in self._ends.items() if end.before > block}
        look = next((look for look in self.looks if look.before == block), None)
        if look is None or len(self._contenders) < 2:
            return going
        best, compared = self._leading(look), pairs(self._design)
        if len(best) == 1 and self._has_its_verdicts(best[0], look):
            return set()
        kept = {self._design.arms[0].name, self._design.control, *best}
        kept |= {baseline for baseline, arm in compared if arm in best}
        beside = {
            arm for (baseline, arm), role in compared.items() if role != "arm" and baseline in kept
        }
        return going & (kept | beside)

    def evidence(self, chosen: dict[Pair, ArmRole]) -> list[Evidence]:
        """Return each pair's cells up to the look at which either of its arms stopped."""
        ends = {pair: min((self._ends[arm] for arm in pair), key=_place) for pair in chosen}
        return [self._evidence(pair, chosen, end) for pair, end in ends.items()]

    def standing(self) -> Standing:
        last = max(self._ends.values(), key=_place)
        best = self._leading(last)
        behind = (arm for arm in self._contenders if arm not in best)
        return Standing(
            reader=self._reader,
            best=tuple(best),
            behind=tuple(Dropped(condition=arm, units=self._ends[arm].units) for arm in behind),
            planned_units=self.looks[-1].units,
        )

    def _look_at(self, skipped: np.ndarray) -> Look:
        """Return the latest look before an arm's first skipped cell, or the last if it has none."""
        earlier = [it for it in self.looks if not len(skipped) or it.before <= skipped.min()]
        return (earlier or self.looks)[-1]

    def _leading(self, until: Look) -> list[str]:
        """Return the contenders that no look up to this one has shown to be behind.

        The best is lost only if one of the others beats it at one of the looks. So those share the
        error rate, and the test is one-sided.
        """
        left, design = self._contenders, self._design
        if design.needs_labels or self.grid.cells["sample"].any():
            return left  # the scores do not stand at face value, and no look had labels
        alpha = min(ALPHA, 2 * ALPHA / max(1, len(left) - 1) / len(self.looks))
        for look in self.looks[: self.looks.index(until) + 1]:
            left = [arm for arm in left if self._ends[arm].before >= look.before] or left
            if len(left) < 2:
                break
            tasks = ~self.grid.control & (self._block < look.before)
            means = {arm: self._mean(arm, tasks) for arm in left}
            leader = self.grid.scores[max(left, key=means.__getitem__)]
            behind = [pair_up(leader, self.grid.scores[arm], self.grid.unit, tasks) for arm in left]
            rule = design.decision.margin, alpha, design.seed, design.rule
            found = (judge([paired], *rule)[0].verdict for paired in behind)
            left = [arm for arm, verdict in zip(left, found, strict=True) if verdict != "harmed"]
        return left

    def _mean(self, arm: str, tasks: Mask) -> float:
        """With missing cells at 0, since only a lead that they cannot overturn is of use."""
        units = unit_means(self.grid.scores[arm].filled(0), self.grid.unit, tasks)
        return float(units.mean()) if len(units) else 0.0

    def _has_its_verdicts(self, winner: str, look: Look) -> bool:
        chosen = pairs(self._design)
        own = [pair for pair, role in chosen.items() if role == "arm" and pair[1] == winner]
        found = (verdicts(self._evidence(pair, chosen, look))[pair][0] for pair in own)
        return all(judgement.verdict != "inconclusive" for judgement in found)

    def _evidence(self, pair: Pair, chosen: dict[Pair, ArmRole], look: Look) -> Evidence:
        """The pairs share the look's error rate equally, so all their intervals hold at once."""
        if look not in self._grids:
            cells = self.grid.cells
            self._grids[look] = Grid(cells[cells["block"] < look.before], list(self.grid.rows))
        sharing = list(chosen.values()).count("arm") if chosen[pair] == "arm" else 1
        own, last = {pair: chosen[pair]}, self.looks[-1]
        found = Evidence(self._reader, self._grids[look], self._design, own, look.alpha / sharing)
        stop = Stop(units=look.units, planned_units=last.units)
        return found if look == last else replace(found, stopped=stop)


def looks(unit_blocks: list[int], last_block: int) -> list[Look]:
    """Return the looks at a plan whose units lie in these blocks. The last sees it all.

    The last has half of the error rate, and the others share the rest.
    """
    reached, total = np.cumsum(np.bincount(np.array(unit_blocks, int))), len(unit_blocks)
    targets = (round(total / _SPACING**step) for step in range(1, _MOST_INTERIM + 1))
    ends = {int(np.searchsorted(reached, units)) for units in targets if units >= _FEWEST_UNITS}
    early = [end for end in sorted(ends) if reached[end] < total]
    interim = [Look(end + 1, int(reached[end]), ALPHA / 2 / len(early)) for end in early]
    return [*interim, Look(last_block + 1, total, ALPHA / 2 if interim else ALPHA)]


def _place(look: Look) -> int:
    return look.before
