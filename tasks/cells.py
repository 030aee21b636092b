"""Sending cells: a Prefect task for each in a small wave, and for each batch in a large one."""

import asyncio
from collections import Counter
from functools import partial

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from prefect.states import Completed, Failed
from prefect.utilities.annotations import quote

from ctxlab.core.cell import Cell
from ctxlab.execution.attempt import Attempt, attempt_batch, attempt_cell
from ctxlab.execution.dealing import deal
from ctxlab.execution.run import Clearance, Run
from ctxlab.execution.wave import batches

MOST_CELL_TASKS = 500
"""Prefect spends more on a task than we do on a call, and drops records under a flood."""


async def send_cells(run: Run, clearance: Clearance, cells: list[Cell]) -> None:
    if len(run.work.cells) <= MOST_CELL_TASKS:
        await deal(cells, partial(cell, run, clearance), run.slots, run.brake)
        return

    async def send(some: list[Cell]) -> None:
        await batch(run, clearance, quote(some), label(some))  # type: ignore[call-overload]

    # Two at once, so that the slots stay full from one batch to the next.
    await deal(batches(cells, len(run.work.cells)), send, asyncio.Semaphore(2), run.brake)


@task(
    task_run_name="{cell.task} · {cell.condition} · {cell.reader}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
async def cell(run: Run, clearance: Clearance, cell: Cell) -> State:
    """Send one cell, prove its delivery, and grade the reply."""
    attempt = await attempt_cell(run, clearance, cell, task_run.id)
    if attempt.failed:
        return Failed(name=attempt.status.capitalize(), message=f"{cell.id}: {attempt.detail}")
    score = "" if attempt.score is None else f", score {attempt.score:g}"
    return Completed(message=f"{cell.id}: {attempt.status}{score}")


@task(task_run_name="{label}", cache_policy=NO_CACHE, persist_result=False)
async def batch(run: Run, clearance: Clearance, cells: list[Cell], label: str) -> State:
    """Send some cells. `cells.task_run_id` tells which."""
    return batch_state(await attempt_batch(run, clearance, cells, task_run.id), len(cells))


def label(cells: list[Cell]) -> str:
    first, last = (cell.id.rpartition(".")[2] for cell in (cells[0], cells[-1]))
    return f"cells {first} to {last} · {cells[0].reader}"


def batch_state(attempts: list[Attempt], planned: int) -> State:
    statuses = Counter(attempt.status for attempt in attempts)
    statuses += Counter(pending=planned - len(attempts))
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    causes = Counter(attempt.detail for attempt in attempts if attempt.failed)
    if not causes and len(attempts) == planned:
        return Completed(message=counts)
    commonest = "".join(f"\n{count} × {cause}" for cause, count in causes.most_common(3))
    return Failed(name="Incomplete", message=counts + commonest)
