"""Where a run's cells are sent from: this process, or a Dask cluster."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.util import find_spec

from ctxlab.core.cell import Cell
from ctxlab.errors import InputError
from ctxlab.execution.run import Run
from ctxlab.execution.sender import Clearance
from ctxlab.progress import bar
from ctxlab.tasks.cells import send_cells


@asynccontextmanager
async def sending(
    run: Run, clearances: dict[str, Clearance], dask: str | None
) -> AsyncIterator[Callable[[list[Cell]], Awaitable[None]]]:
    async def here(cells: list[Cell]) -> None:
        await send_cells(run, clearances[cells[0].reader], cells)

    async with AsyncExitStack() as stack:
        cluster = None
        if dask:
            if not find_spec("prefect_dask"):
                raise InputError("--dask needs one more package. Run: pip install prefect-dask")
            from ctxlab.flows.cluster import connect

            cluster = await stack.enter_async_context(connect(run, clearances, dask))
        run.mark("running")
        with bar("Cells", run.scorer.due) as run.scorer.advance:
            yield cluster.send if cluster else here
