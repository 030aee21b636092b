"""Where a run's cells are sent from: this process, or a Dask cluster."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from ctxlab.execution.run import Clearance, Run
from ctxlab.execution.wave import Cell
from ctxlab.progress import bar
from ctxlab.tasks.cells import send_cells

Send = Callable[[list[Cell]], Awaitable[None]]


@asynccontextmanager
async def sender(
    run: Run, clearances: dict[str, Clearance], dask: str | None
) -> AsyncIterator[Send]:
    run.mark("running")
    with bar("Cells", run.due) as run.advance:
        yield lambda cells: send_cells(run, clearances[cells[0].reader], cells)
