"""Whether a rule file was read again between a compaction and a write."""

from collections.abc import Iterable, Sequence
from typing import Literal

from ctxlab.logs.events import END, Lines, Read

ReadStatus = Literal["reread", "reloaded", "partly", "unseen"]
READ_STATUSES: tuple[ReadStatus, ...] = ("reread", "reloaded", "partly", "unseen")


def read_status(reads: Sequence[Read], turn: str | None, length: int = END) -> ReadStatus:
    """`reads` are those of one file since the compaction, and `turn` is the reply that writes.

    A read that this same reply asked for came too late: the write was composed before it.
    Where the file's `length` in lines is not known, the log must show that its end was reached.
    """
    earlier = [read for read in reads if read.turn is None or read.turn != turn]
    if _reach(read.lines for read in earlier if read.turn is not None) >= length:
        return "reread"
    if _reach(read.lines for read in earlier) >= length:
        return "reloaded"
    return "partly" if earlier else "unseen"


def _reach(pieces: Iterable[Lines]) -> int:
    """The last line of an unbroken run from the top."""
    reached = 0
    for first, last in sorted(pieces):
        if first <= reached + 1:
            reached = max(reached, last)
    return reached
