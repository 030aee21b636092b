"""When a run stops sending: at a cap, on a changed model, or when failures come in a row."""

import asyncio
from contextlib import suppress

from ctxlab.core.settings import Caps
from ctxlab.readers.reader import CallFailedError
from ctxlab.store.journal import Row

IN_A_ROW = 10


class Brake:
    def __init__(self, caps: Caps) -> None:
        self.reason: str | None = None
        self._caps, self._applied = caps, asyncio.Event()
        self._tokens, self._cost, self._failures = 0, 0.0, 0
        self._unanswered = self._for_good = False

    def halt(self, reason: str, *, for_good: bool = True) -> None:
        """Calls in flight still finish. The first reason stands."""
        self.reason = self.reason or reason
        self._for_good |= for_good
        self._applied.set()

    def release(self) -> bool:
        """Only if calls went unanswered, and nothing else is wrong. What was spent stays spent."""
        if self._for_good or not self._unanswered:
            return False
        self.reason, self._failures, self._unanswered = None, 0, False
        self._applied.clear()
        return True

    async def applied_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._applied.wait(), seconds)
        return self._applied.is_set()

    def spend(self, call: Row) -> None:
        self._tokens += (call.get("input_tokens") or 0) + (call.get("output_tokens") or 0)
        self._cost += call.get("cost") or 0
        if self._caps.tokens and self._tokens >= self._caps.tokens:
            self.halt(f"It reached its cap of {self._caps.tokens:,} tokens.")
        if self._caps.cost and self._cost >= self._caps.cost:
            self.halt(f"It reached its cap of {self._caps.cost:g} in cost.")

    def delivered(self) -> None:
        self._failures = 0

    def failed(self, failure: CallFailedError) -> None:
        if "model_changed" in failure.breaks:
            self.halt(f"The model changed under it ({failure}). Restore it, or start a new wave.")
        self._unanswered |= failure.breaks <= {"unobserved"}
        if not failure.lasting:
            self._failures += 1
        if self._failures >= IN_A_ROW:
            self.halt(f"{IN_A_ROW} cells failed in a row. The last: {failure}", for_good=False)
