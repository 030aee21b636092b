"""The size of a wave's blocks. Freezing a plan needs it, so nothing heavy is imported here."""

from math import ceil

_SMALLEST_BLOCK = 4
_MOST_BLOCKS = 50


def block_size(units: int) -> int:
    """Units in a block. More blocks than this would move no look by much."""
    return max(_SMALLEST_BLOCK, ceil(units / _MOST_BLOCKS))
