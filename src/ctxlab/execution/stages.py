"""A run's cells in stages: a reader's at a time, or a block's if the wave may stop early."""

from collections.abc import Iterator
from itertools import groupby

from ctxlab.analysis.early_stopping import settled
from ctxlab.core.cell import Cell
from ctxlab.execution.run import Run
from ctxlab.execution.scorer import Attempt
from ctxlab.store.frames import cell_frame
from ctxlab.store.store import Store

SKIPPED = Attempt("skipped", "the wave stopped early, by plan")


def stages(run: Run, store: Store) -> Iterator[list[Cell]]:
    """Take the next only when the last is done. What an early stop spares is marked `skipped`."""
    in_blocks = run.work.plan.design.decision.stop_early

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
        for _, block in groupby(own, key=lambda cell: (turn(cell), cell.block)):
            if run.limits.stop_reason:
                return
            cells = list(block)
            # Cells that are being tried again lie before any look, and are owed whatever it says.
            unsent = all(cell.attempt == 1 for cell in cells)
            if unsent and (stopped := stopped or _settled(run, store, cells[0])):
                for cell in cells:
                    run.scorer.record(cell, SKIPPED)
            else:
                yield cells


def _settled(run: Run, store: Store, first: Cell) -> bool:
    assert run.work.wave_id
    with store.read() as db:
        cells = cell_frame(db, run.work.wave_id)
    return settled(cells, run.work.plan.design, first.reader, first.block)
