"""Handing out work in the plan's order, no more at once than there are slots."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from ctxlab.execution.brake import Brake

T = TypeVar("T")


async def deal(
    items: Iterable[T],
    action: Callable[[T], Awaitable[object]],
    slots: asyncio.Semaphore,
    brake: Brake,
    turn: asyncio.Lock | None = None,
) -> None:
    """Stops at the brake. Of those who share `turn`, the next begins as the last item goes out."""
    try:
        async with asyncio.TaskGroup() as group, turn or asyncio.Lock():
            for item in items:
                await slots.acquire()
                if brake.reason:
                    slots.release()
                    break
                group.create_task(_do(action, item)).add_done_callback(lambda _: slots.release())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _do(action: Callable[[T], Awaitable[object]], item: T) -> None:
    await action(item)
