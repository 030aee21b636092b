"""Concurrency that adapts to a provider's rate limit."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ctxlab.readers.retries import Sleep


class Throttle:
    """Halves on a rate limit, pauses everyone for as long as asked, and grows back by ones."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = float(ceiling)
        self._active = 0
        self._paused_until = 0.0
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def slot(self, sleep: Sleep = asyncio.sleep) -> AsyncIterator[None]:
        while (pause := self._paused_until - time.monotonic()) > 0 or self._full:
            await (sleep(pause) if pause > 0 else self._freed.wait())
        self._active += 1
        try:
            yield
            self._limit = min(self._ceiling, self._limit + 1 / self._limit)
        finally:
            self._active -= 1
            self._freed.set()  # wakes all who wait now
            self._freed.clear()

    def back_off(self, seconds: float) -> None:
        now = time.monotonic()
        if now >= self._paused_until:  # one burst of refusals halves once
            self._limit = max(1.0, self._limit / 2)
        self._paused_until = max(self._paused_until, now + seconds)

    @property
    def _full(self) -> bool:
        return self._active >= int(self._limit)
