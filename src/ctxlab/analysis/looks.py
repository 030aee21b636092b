"""When a wave that may stop early is looked at, and how much of the error rate each look spends.

The shares add up to 5%, so all the looks' intervals hold at once and any of them may be the last.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxlab.analysis.intervals import ALPHA

_INTERIM_ALPHA = 0.004
_MOST_INTERIM_LOOKS = 6
_SPACING = 1.5
_FEWEST_UNITS = 16


@dataclass(frozen=True)
class Look:
    blocks: int
    units: int
    alpha: float


def looks(block_units: Sequence[int]) -> list[Look]:
    """The looks of a plan whose blocks hold these numbers of units. The last is the whole plan."""
    reached = np.cumsum(block_units)
    total = sum(block_units)
    targets = [round(total / _SPACING**step) for step in range(1, _MOST_INTERIM_LOOKS + 1)]
    ends = {int(np.searchsorted(reached, units)) for units in targets if units >= _FEWEST_UNITS}
    interim = [
        Look(end + 1, int(reached[end]), _INTERIM_ALPHA)
        for end in sorted(ends)
        if reached[end] < total
    ]
    return [*interim, Look(len(block_units), total, ALPHA - _INTERIM_ALPHA * len(interim))]
