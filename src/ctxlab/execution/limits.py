"""How much a run sends at once, and when it stops: a cap, an interrupt, or repeated failures."""

import asyncio
import signal
import threading
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from ctxlab.core.settings import Settings
from ctxlab.progress import say
from ctxlab.readers.reader import CallFailedError
from ctxlab.store.journal import Row

T = TypeVar("T")
IN_A_ROW = 10


class RunLimits:
    def __init__(self, settings: Settings) -> None:
        self.stop_reason: str | None = None
        self._caps, self._stopped = settings.caps, asyncio.Event()
        self._slots, self._turn = asyncio.Semaphore(settings.concurrency), asyncio.Lock()
        self._tokens, self._cost, self._failures = 0, 0.0, 0
        self._unanswered = self._final = False
        self._crashes: Counter[str] = Counter()
        self.interrupt: Callable[[], object] = lambda: None
        """Does as Ctrl-C does. Any thread may call it."""

    def stop(self, reason: str, *, final: bool = True) -> None:
        """Start no more calls. Those in flight still finish, and the first reason stands."""
        self.stop_reason = self.stop_reason or reason
        self._final |= final
        self._stopped.set()

    def resume(self) -> bool:
        """Undo a stop whose only cause was unanswered calls. What was spent stays spent."""
        if self._final or not self._unanswered:
            return False
        self.stop_reason, self._failures, self._unanswered = None, 0, False
        self._stopped.clear()
        return True

    async def stopped_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)
        return self._stopped.is_set()

    def spend(self, call: Row) -> None:
        self._tokens += (call.get("input_tokens") or 0) + (call.get("output_tokens") or 0)
        self._cost += call.get("cost") or 0
        if self._caps.tokens and self._tokens >= self._caps.tokens:
            self.stop(f"It reached its cap of {self._caps.tokens:,} tokens.")
        if self._caps.cost and self._cost >= self._caps.cost:
            self.stop(f"It reached its cap of {self._caps.cost:g} in cost.")

    def delivered(self) -> None:
        self._failures = 0

    def failed(self, failure: CallFailedError) -> None:
        if "model_changed" in failure.breaks:
            self.stop(f"The model changed under it ({failure}). Restore it, or start a new wave.")
        self._unanswered |= failure.breaks <= {"unobserved"}
        if not failure.lasting:
            self._failures += 1
        if self._failures >= IN_A_ROW:
            self.stop(f"{IN_A_ROW} cells failed in a row. The last: {failure}", final=False)

    def graded(self, grader: str) -> None:
        self._crashes[grader] = 0

    def crashed(self, grader: str, cause: str) -> None:
        """Each grader and check has its own count, since a check may see only some replies."""
        self._crashes[grader] += 1
        if self._crashes[grader] >= IN_A_ROW:
            self.stop(
                f"It stopped because {grader} crashed on {IN_A_ROW} replies in a row ({cause}). "
                "Mend it, and a rerun grades the stored replies."
            )

    async def run_concurrently(
        self, items: Iterable[T], action: Callable[[T], Awaitable[object]], at_once: int = 0
    ) -> None:
        """Start the items in order until the run stops.

        Without `at_once`, callers share the run's concurrency, and the next caller's items begin
        when all of these have begun.
        """
        todo, slots, turn = deque(items), self._slots, self._turn
        if at_once:
            slots, turn = asyncio.Semaphore(at_once), asyncio.Lock()

        async def work() -> None:
            while todo and not self.stop_reason:
                await action(todo.popleft())

        try:
            async with asyncio.TaskGroup() as group, turn:
                for _ in range(len(todo)):
                    await slots.acquire()
                    if self.stop_reason or not todo:
                        slots.release()
                        break
                    group.create_task(work()).add_done_callback(lambda _: slots.release())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM lets the calls in flight finish. The second drops them."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def interrupt() -> None:
            if self.stop_reason and task:
                task.cancel()
            else:
                say("Finishing the calls in flight. Interrupt again to drop them.")
                self.stop("It was interrupted.")

        idle, self.interrupt = self.interrupt, lambda: loop.call_soon_threadsafe(interrupt)
        try:
            with on_interrupt(self.interrupt):
                yield
        finally:
            self.interrupt = idle


@contextmanager
def on_interrupt(action: Callable[[], object]) -> Iterator[None]:
    """Meanwhile Ctrl-C and SIGTERM call `action`, if this is the thread that gets signals."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: action()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
