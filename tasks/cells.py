"""Sending cells: a Prefect task for each in a small wave, and for each batch in a large one."""

from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial

from prefect import State, task
from prefect.runtime import task_run
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from ctxlab.core.cell import Cell
from ctxlab.execution.run import Run
from ctxlab.execution.scorer import Attempt
from ctxlab.execution.sender import Clearance

MOST_CELL_TASKS = 500
"""Prefect spends more on a task than we do on a call, and drops records under a flood."""
SMALLEST_BATCH = 200
MOST_BATCHES = 40

SendCells = Callable[[list[Cell]], Awaitable[None]]


async def send_cells(run: Run, clearances: dict[str, Clearance], cells: list[Cell]) -> None:
    clearance = clearances[cells[0].reader]
    if len(run.work.cells) <= MOST_CELL_TASKS:
        await run.limits.run_concurrently(cells, partial(cell, run, clearance))
        return

    async def send(some: list[Cell]) -> None:
        await batch(run, clearance, quote(some), label(some))  # type: ignore[call-overload]

    size = max(SMALLEST_BATCH, -(-len(run.work.cells) // MOST_BATCHES))
    batches = [cells[start : start + size] for start in range(0, len(cells), size)]
    # Two at once, so that the slots stay full from one batch to the next.
    await run.limits.run_concurrently(batches, send, at_once=2)


@task(task_run_name="{cell.task} · {cell.condition} · {cell.reader}", persist_result=False)
async def cell(run: Run, clearance: Clearance, cell: Cell) -> State:
    """Send one cell, prove its delivery, and grade the reply."""
    attempt = await run.attempt(clearance, cell, task_run.id)
    if attempt.failed:
        return Failed(name=attempt.status.capitalize(), message=f"{cell.id}: {attempt.detail}")
    score = "" if attempt.score is None else f", score {attempt.score:g}"
    return Completed(message=f"{cell.id}: {attempt.status}{score}")


@task(task_run_name="{label}", persist_result=False)
async def batch(run: Run, clearance: Clearance, cells: list[Cell], label: str) -> State:
    """Send some cells. `cells.task_run_id` tells which."""
    attempts, task_run_id = [], task_run.id

    async def one(cell: Cell) -> None:
        attempts.append(await run.attempt(clearance, cell, task_run_id))

    await run.limits.run_concurrently(cells, one)
    return _batch_state(attempts, len(cells))


def label(cells: list[Cell]) -> str:
    first, last = (cell.id.rpartition(".")[2] for cell in (cells[0], cells[-1]))
    return f"cells {first} to {last} · {cells[0].reader}"


def _batch_state(attempts: list[Attempt], planned: int) -> State:
    statuses = Counter(attempt.status for attempt in attempts)
    statuses += Counter(pending=planned - len(attempts))
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    causes = Counter(attempt.detail for attempt in attempts if attempt.failed)
    if not causes and len(attempts) == planned:
        return Completed(message=counts)
    commonest = "".join(f"\n{count} × {cause}" for cause, count in causes.most_common(3))
    return Failed(name="Incomplete", message=counts + commonest)
