"""The part of a run that is on a Dask worker: it makes the calls, and posts every row back.

It has no store and none of the user's files. The driver journals the rows and grades the answers.
"""

import asyncio
import pickle
import threading
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVar

from ctxlab.coalesce import Coalesced
from ctxlab.core.cell import Cell
from ctxlab.execution.reuse import Answer, ReusableCalls
from ctxlab.execution.sender import Clearance, Sender
from ctxlab.execution.wave import Work
from ctxlab.readers.reader import CallFailedError
from ctxlab.store.journal import Row

T = TypeVar("T")


class Answered(NamedTuple):
    cell: Cell
    answer: Answer | CallFailedError
    task_run_id: str


class Outbox:
    """A worker's stand-in for the journal. After `sync`, its messages have left this machine."""

    def __init__(self, post: Callable[[bytes], object]) -> None:
        self.messages: list[tuple[str, Row] | Answered] = []
        self._post, self._sync = post, Coalesced(self._send)

    def append(self, table: str, row: Row) -> None:
        self.messages.append((table, row))

    async def sync(self) -> None:
        await self._sync()

    async def _send(self) -> None:
        messages, self.messages = self.messages, []
        await asyncio.to_thread(self._post, pickle.dumps(messages))


class WorkerRun:
    """It has an event loop of its own, so that connections last from one batch to the next."""

    def __init__(self, work: Work, calls: ReusableCalls, post: Callable[[bytes], object]) -> None:
        self._outbox, self._loop = Outbox(post), asyncio.new_event_loop()
        self.sender = Sender(work, self._outbox, calls)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def send(self, clearance: Clearance, cells: list[Cell], task_run_id: str) -> list[str]:
        """Returns the cause of each failure."""
        causes = []

        async def one(cell: Cell) -> None:
            answer = await self.sender.send_cell(clearance, cell)
            if isinstance(answer, CallFailedError):
                causes.append(str(answer))
            self._outbox.messages.append(Answered(cell, answer, task_run_id))
            await self._outbox.sync()

        await self.sender.limits.run_concurrently(cells, one)
        return causes

    def stop(self, reason: str) -> None:
        self._loop.call_soon_threadsafe(self.sender.limits.stop, reason)

    def close(self) -> None:
        self.stop("The driver has ended.")
        closing = asyncio.run_coroutine_threadsafe(self.sender.close(), self._loop)
        closing.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._loop.stop))
