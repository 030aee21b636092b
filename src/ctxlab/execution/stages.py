"""A run's cells in stages: a reader's at a time, or a block's if it may stop early or race."""

from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from ctxlab.analysis.cells import complete
from ctxlab.analysis.early_stopping import settled
from ctxlab.analysis.race import Race
from ctxlab.core.cell import Cell
from ctxlab.execution.run import Run
from ctxlab.execution.scorer import Attempt
from ctxlab.store.frames import cell_frame
from ctxlab.store.store import Store

SKIPPED = Attempt("skipped", "the wave stopped early, by plan")
OUT_OF_THE_RACE = Attempt("skipped", "the race no longer needed this condition")


def stages(run: Run, store: Store) -> Iterator[list[Cell]]:
    """Take the next only when the last is done. What an early stop spares is marked `skipped`."""
    decision = run.work.plan.design.decision
    in_blocks = decision.stop_early or decision.race

    def turn(cell: Cell) -> int:
        """The least tried first, or cells that always fail would halt each rerun before the rest.

        A look is weaker for every cell that it lacks, so there the first retry keeps its place.
        """
        return max(cell.attempt, 2) if in_blocks else cell.attempt

    due = sorted(run.work.cells, key=turn)
    for _, own in groupby(due, key=lambda cell: cell.reader):
        if not in_blocks:
            yield list(own)
            continue
        stopped = False
        racing: set[str] | None = None
        for _, block in groupby(own, key=lambda cell: (turn(cell), cell.block)):
            if run.limits.stop_reason:
                return
            cells = list(block)
            if decision.race:
                # Once nothing runs, the later blocks need no look.
                racing = _racing(run, store, cells) if racing != set() else racing
                yield from filter(None, [_skip_others(run, cells, racing)])
                continue
            # Cells that are being tried again lie before any look, and are owed whatever it says.
            unsent = all(cell.attempt == 1 for cell in cells)
            if unsent and (stopped := stopped or _settled(run, store, cells[0])):
                for cell in cells:
                    run.scorer.record(cell, SKIPPED)
            else:
                yield cells


def _settled(run: Run, store: Store, first: Cell) -> bool:
    return settled(_frame(run, store), run.work.plan.design, first.reader, first.block)


def _racing(run: Run, store: Store, block: list[Cell]) -> set[str] | None:
    """Return the conditions that run in this block, or None if it only has cells to try again."""
    if all(cell.attempt > 1 for cell in block):
        return None
    frame, first = complete(_frame(run, store)), block[0]
    return Race(frame[frame["reader"] == first.reader], run.work.plan.design).running(first.block)


def _skip_others(run: Run, block: list[Cell], racing: set[str] | None) -> list[Cell]:
    """Return the cells that are to be sent, and mark the others `skipped`."""
    kept = []
    for cell in block:
        if cell.attempt > 1 or cell.condition in (racing or ()):
            kept.append(cell)
        else:
            run.scorer.record(cell, OUT_OF_THE_RACE)
    return kept


def _frame(run: Run, store: Store) -> pd.DataFrame:
    assert run.work.wave_id
    with store.read() as db:
        return cell_frame(db, run.work.wave_id)
