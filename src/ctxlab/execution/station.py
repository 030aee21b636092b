"""A run's outpost on another machine: it asks the readers, and relays all that it learns.

It has no store and none of the user's files. The driver journals the rows and grades the answers.
"""

import asyncio
import pickle
import threading
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVar

from ctxlab.coalesce import Coalesced
from ctxlab.core.cell import Cell
from ctxlab.execution.attempt import ask
from ctxlab.execution.dealing import deal
from ctxlab.execution.recall import Answer, Recall
from ctxlab.execution.run import Clearance, Run
from ctxlab.execution.wave import Work
from ctxlab.readers.reader import CallFailedError
from ctxlab.store.journal import Row

T = TypeVar("T")


class Entry(NamedTuple):
    table: str
    row: Row


class Answered(NamedTuple):
    cell: Cell
    answer: Answer | CallFailedError
    task_run_id: str


class Relay:
    """Stands where a journal would. After `sync`, the news survives this machine."""

    def __init__(self, post: Callable[[bytes], object]) -> None:
        self.news: list[Entry | Answered] = []
        self._post, self._sync = post, Coalesced(self._send)

    def append(self, table: str, row: Row) -> None:
        self.news.append(Entry(table, row))

    async def sync(self) -> None:
        await self._sync()

    async def _send(self) -> None:
        news, self.news = self.news, []
        await asyncio.to_thread(self._post, pickle.dumps(news))


class Station:
    """It has an event loop of its own, so that connections last from one batch to the next."""

    def __init__(self, work: Work, recall: Recall, post: Callable[[bytes], object]) -> None:
        self._relay, self._loop = Relay(post), asyncio.new_event_loop()
        self.run = Run(work, self._relay, recall)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def do(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def ask_all(self, clearance: Clearance, cells: list[Cell], task_run_id: str) -> list[str]:
        """Returns the cause of each failure."""
        causes = []

        async def one(cell: Cell) -> None:
            answer = await ask(self.run, clearance, cell)
            if isinstance(answer, CallFailedError):
                causes.append(str(answer))
            self._relay.news.append(Answered(cell, answer, task_run_id))
            await self._relay.sync()

        await deal(cells, one, self.run.slots, self.run.brake)
        return causes

    def halt(self, reason: str) -> None:
        self._loop.call_soon_threadsafe(self.run.brake.halt, reason)

    def close(self) -> None:
        self.halt("The driver has ended.")
        closing = asyncio.run_coroutine_threadsafe(self.run.close(), self._loop)
        closing.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._loop.stop))
