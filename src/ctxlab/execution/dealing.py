"""Handing out work in the plan's order, no more at once than there are slots."""

import asyncio
from collections import deque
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
    """Stops at the brake. Of those who share `turn`, the next begins once no item is left."""
    todo = deque(items)

    async def work() -> None:
        while todo and not brake.reason:
            await action(todo.popleft())

    try:
        async with asyncio.TaskGroup() as group, turn or asyncio.Lock():
            for _ in range(len(todo)):
                await slots.acquire()
                if brake.reason or not todo:
                    slots.release()
                    break
                group.create_task(work()).add_done_callback(lambda _: slots.release())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
