"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_EVERY_SECONDS = 15


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by some steps."""
    if not sys.stderr.isatty():
        yield _lines(label, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(escape(label), total=total)
        yield lambda steps: progress.advance(task, steps)


def _lines(label: str, total: int) -> Callable[[int], None]:
    done, printed = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, printed
        done += steps
        if done >= total or time.monotonic() - printed > LOG_EVERY_SECONDS:
            printed = time.monotonic()
            say(f"{label}: {done}/{total}")

    return advance
