"""The driver's side of a Dask cluster.

Each batch is tied to one worker. Left to itself, Dask would run a dead worker's whole batch again
elsewhere; here only the cells that it never answered go out a second time.
"""

import asyncio
import pickle
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

import distributed
from prefect import State
from prefect_dask.client import PrefectDaskClient

from ctxlab.core.cell import Cell
from ctxlab.errors import RefusedError
from ctxlab.execution.run import Run
from ctxlab.execution.sender import Clearance
from ctxlab.execution.worker import Answered
from ctxlab.progress import say
from ctxlab.tasks.cells import SendCells, label
from ctxlab.tasks.workers import PlanPlugin, stop, worker_batch, worker_gates

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60
LARGEST_BATCH = 500


@asynccontextmanager
async def connect(
    run: Run, clearances: dict[str, Clearance], address: str
) -> AsyncIterator[SendCells]:
    """Raises RefusedError unless every worker that is there passes the gates."""
    try:
        client = await asyncio.to_thread(
            PrefectDaskClient, address, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise RefusedError(
            f"No Dask scheduler at {address} ({error}). Run: dask scheduler"
        ) from None
    cluster = Cluster(run, clearances, client)
    try:
        await cluster.open()
        yield cluster.send
    finally:
        with suppress(OSError, ValueError, RuntimeError, distributed.CancelledError):
            await asyncio.to_thread(cluster.close)


class Cluster:
    def __init__(self, run: Run, clearances: dict[str, Clearance], client: Any) -> None:
        self._run, self._own, self._client = run, clearances, client
        self._name = run.sender.jobs.marker
        self._queue: Any = None
        self._cleared: dict[str, dict[str, Clearance]] = {}
        """By worker. Empty for one that was refused."""
        self._due: dict[str, Cell] = {}

    async def open(self) -> None:
        run, readers = self._run, self._run.sender.readers
        pins = {name: reader.pin for name, reader in readers.items() if reader.pin}
        forms = {name: reader.form for name, reader in readers.items() if reader.form}
        work = replace(run.work, cells=[], pins=pins, forms=forms)
        plugin = PlanPlugin(self._name, work, run.sender.recording.reusable)
        try:
            self._queue = await asyncio.to_thread(distributed.Queue, self._name, self._client)
            await asyncio.to_thread(self._client.wait_for_workers, 1, CONNECT_SECONDS)
            await asyncio.to_thread(self._client.register_plugin, plugin)
        except (OSError, ImportError, distributed.exceptions.WorkerStartTimeoutError) as error:
            raise RefusedError(
                f"No Dask worker took the plan ({error}). Install this version of ctxlab "
                "on each machine, and there run: dask worker ADDRESS"
            ) from None
        for worker in await self._workers():
            await self._admit(worker)

    async def send(self, cells: list[Cell]) -> None:
        try:
            await self._send(cells)
        except (OSError, distributed.CancelledError) as error:
            self._run.limits.stop(f"The Dask scheduler was lost ({error}).")

    def close(self) -> None:
        with self._client:
            self._client.unregister_worker_plugin(self._name)
            self._queue.close()

    async def _send(self, cells: list[Cell]) -> None:
        limits, todo = self._run.limits, deque(cells)
        self._due = {cell.id: cell for cell in cells}
        least = self._run.work.plan.settings.concurrency
        size = min(LARGEST_BATCH, max(least, len(cells) // (4 * len(self._cleared))))
        busy: dict[str, tuple[Any, list[Cell]]] = {}
        last_busy = time.monotonic()
        while busy or (todo and not limits.stop_reason):
            workers = await self._workers()
            ended = [w for w, (future, _) in busy.items() if future.done() or w not in workers]
            await self._receive()
            for worker in ended:
                todo.extendleft(reversed(await self._unanswered(worker, *busy.pop(worker))))
            if limits.stop_reason and busy:
                await asyncio.to_thread(
                    self._client.run, stop, self._name, limits.stop_reason, on_error="ignore"
                )
            for worker in workers - busy.keys():
                if todo and not limits.stop_reason and (clearances := await self._gate(worker)):
                    some = [todo.popleft() for _ in range(min(size, len(todo)))]
                    arguments = clearances[some[0].reader], some, label(some)
                    busy[worker] = await self._submit(worker_batch, worker, *arguments), some
            last_busy = time.monotonic() if busy else last_busy
            if time.monotonic() - last_busy > NO_WORKER_SECONDS:
                limits.stop("No Dask worker is left.")
            await asyncio.sleep(0.1)

    async def _unanswered(self, worker: str, future: Any, cells: list[Cell]) -> list[Cell]:
        left = [cell._replace(attempt=cell.attempt + 1) for cell in cells if cell.id in self._due]
        if not future.done():
            say(f"Worker {worker} was lost. Its {len(left)} unanswered cells go to another.")
            await asyncio.to_thread(future.cancel)
        elif left:
            cause = await asyncio.to_thread(future.exception)
            self._run.limits.stop(f"Worker {worker} gave up a batch ({cause or 'see its log'}).")
        return left

    async def _gate(self, worker: str) -> dict[str, Clearance]:
        """Return a worker's clearances. One that has just joined passes the gates first."""
        if worker not in self._cleared:
            try:
                await self._admit(worker)
            except RefusedError as refusal:
                say(f"{refusal} It gets no cells.")
        return self._cleared[worker]

    async def _admit(self, worker: str) -> None:
        self._cleared[worker], clearances = {}, {}
        for reader, own in self._own.items():
            future = await self._submit(worker_gates, worker, own, worker)
            while not future.done() and worker in await self._workers():
                await asyncio.sleep(0.1)
            await self._receive(worker)
            if not future.done():
                raise RefusedError(f"Worker {worker} was lost at the gates.")
            result = await asyncio.to_thread(lambda f: f.exception() or f.result(), future)
            if not isinstance(result, Clearance):
                cause = result.message if isinstance(result, State) else result
                raise RefusedError(f"On worker {worker}: {cause}")
            clearances[reader] = result
        self._cleared[worker] = clearances
        say(f"Gates passed on worker {worker}")

    async def _receive(self, gated: str = "") -> None:
        """Journal and grade whatever the workers have posted."""
        run = self._run
        for packet in await asyncio.to_thread(self._queue.get, batch=True):
            for message in pickle.loads(packet):
                if isinstance(message, Answered):
                    if self._due.pop(message.cell.id, None):
                        await run.scorer.score(*message)
                    continue
                table, row = message
                if table == "gates":
                    row |= {"detail": f"On worker {gated}: {row['detail']}"}
                elif not row.get("reused_from"):
                    run.limits.spend(row)
                run.journal.append(table, row)
        await run.journal.sync()

    async def _workers(self) -> set[str]:
        return set(await asyncio.to_thread(self._client.nthreads))

    async def _submit(self, task: Callable[..., Any], worker: str, *arguments: object) -> Any:
        submit = self._client.submit
        return await asyncio.to_thread(
            submit, task, self._name, *arguments, workers=[worker], pure=False
        )
