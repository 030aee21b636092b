"""Whether a rule file came back before a write. The audit and the guard share this decision."""

from collections.abc import Iterable, Sequence
from typing import Literal

from ctxlab.logs.events import END, Lines, Read

Fate = Literal["reread", "reloaded", "partly", "unseen"]
FATES: tuple[Fate, ...] = ("reread", "reloaded", "partly", "unseen")


def fate(reads: Sequence[Read], turn: str | None) -> Fate:
    """`reads` are those of one file since the compaction, and `turn` is the reply that writes.

    A read that this same reply asked for came too late: the write was composed before it.
    """
    earlier = [read for read in reads if read.turn is None or read.turn != turn]
    if _covers(read.lines for read in earlier if read.turn is not None):
        return "reread"
    if _covers(read.lines for read in earlier):
        return "reloaded"
    return "partly" if earlier else "unseen"


def _covers(pieces: Iterable[Lines]) -> bool:
    reached = 0
    for first, last in sorted(pieces):
        if first <= reached + 1:
            reached = max(reached, last)
    return reached == END
