"""A cell: one task under one condition, for one reader and repeat."""

from typing import NamedTuple


class Cell(NamedTuple):
    id: str
    reader: str
    block: int
    task: str
    condition: str
    repeat: int
    attempt: int = 1
    """The number of the attempt that is due."""
