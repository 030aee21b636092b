"""What a command and its flow pass each other, which is too large for Prefect's parameters."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ctxlab.execution.run import Run
from ctxlab.experiment.plan import Plan


@dataclass
class Handover:
    plan: Plan | None = None
    """A command freezes it first, so that bad input is refused before any server starts."""
    parent: str | None = None
    run: Run | None = None
    report: Any = None


HANDOVER: ContextVar[Handover] = ContextVar("handover")


def handover() -> Handover:
    """Empty for a flow that a worker started."""
    return HANDOVER.get(None) or Handover()
