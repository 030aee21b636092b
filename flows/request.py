"""What a command passes to its flow, beyond the parameters that a deployment can set."""

from typing import Any

from pydantic.json_schema import SkipJsonSchema

from ctxlab.execution.run import Run
from ctxlab.experiment.plan import Plan
from ctxlab.reporting.report import Report


class WaveRequest:
    """With slots and no fields, it is an object that Prefect neither copies nor stores."""

    __slots__ = ("parent", "plan", "report", "run")

    def __init__(self, plan: Plan | None = None, parent: str | None = None) -> None:
        """A command freezes the plan first, so that bad input is refused before a server starts."""
        self.plan, self.parent = plan, parent
        # The flow fills these in, so that the command has them even if Prefect's server is lost.
        self.run: Run | None = None
        self.report: Report | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Prefect sends a flow's parameters to each Dask worker, which has no use for this one."""
        return WaveRequest, ()


FromCommand = SkipJsonSchema[Any]
"""A flow's parameter for a WaveRequest. Deployments neither show nor set it."""
