"""One slow action shared by everyone who is waiting for it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Coalesced(Generic[T]):
    """Each caller gets the result of a run of the action that began after it asked."""

    def __init__(self, action: Callable[[], Awaitable[T]]) -> None:
        self._action = action
        self._waiting: list[asyncio.Future[T]] = []
        self._serving: asyncio.Task[None] | None = None

    def __call__(self) -> asyncio.Future[T]:
        """A future for each caller, so that one who is cancelled takes no other along."""
        self._waiting.append(future := asyncio.get_running_loop().create_future())
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return future

    async def _serve(self) -> None:
        while self._waiting:
            served, self._waiting = self._waiting, []
            try:
                result = await self._action()
            except Exception as error:
                for future in served:
                    if not future.done():
                        future.set_exception(error)
            else:
                for future in served:
                    if not future.done():
                        future.set_result(result)
