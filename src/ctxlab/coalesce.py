"""One slow action shared by everyone who is waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Coalesced(Generic[T]):
    """Each caller gets the result of a run of the action that began after it asked."""

    def __init__(self, action: Callable[[], Awaitable[T]]) -> None:
        self._action = action
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[T] | None = None

    async def __call__(self) -> T:
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            # If every caller is cancelled, nobody else is left to collect a failure.
            self._next.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._next)

    async def _run(self) -> T:
        async with self._turn:
            self._next = None
            return await self._action()
