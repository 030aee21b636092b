"""What a module in `ctxlab.suites` returns from `generate(count, seed)`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ctxlab.core.task import Task


@dataclass(frozen=True)
class Suite:
    tasks: tuple[Task, ...]
    settings: Mapping[str, Any]
    """Keys of the experiment file, such as `conditions`, for a file that leaves them out."""
