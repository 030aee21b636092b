"""What every grader defines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task


@dataclass(frozen=True)
class Grader:
    version: str
    """Changes whenever a reply could get another grade."""
    grade: Callable[[Outcome, Task], Grade]
    check: Callable[[Task], None] = lambda task: None
    """Raises InputError, before any call is paid for, for a task that it could not grade."""
    schema: Callable[[Task], dict[str, Any] | None] = lambda task: None
    """The JSON schema that the reply is decoded under."""
    slow: bool = False
    """It may block, so it runs in a thread."""
