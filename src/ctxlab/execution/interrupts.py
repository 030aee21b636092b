"""Ctrl-C and SIGTERM: the first lets the calls in flight finish, and the second drops them."""

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ctxlab.execution.brake import Brake
from ctxlab.progress import say


@contextmanager
def interruptible(brake: Brake) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop, task = asyncio.get_running_loop(), asyncio.current_task()

    def stop() -> None:
        if brake.reason and task:
            task.cancel()
        else:
            say("Finishing the calls in flight. Interrupt again to drop them.")
            brake.halt("It was interrupted.")

    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
