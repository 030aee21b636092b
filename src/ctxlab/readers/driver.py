"""A driver runs one attempt on a chat model. Each module in `ctxlab.readers.drivers` is one."""

from functools import cache
from typing import Protocol, cast

from ctxlab import plugins
from ctxlab.delivery.prompt import Prompt
from ctxlab.experiment.condition import Treatment
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Outcome
from ctxlab.readers.reader import Job, Kind, Reply


class Ask(Protocol):
    async def __call__(self, prompt: Prompt, kind: Kind = "cell") -> Reply:
        """Make one call, with its receipt. A failure ends the attempt."""


class Driver(Protocol):
    async def drive(self, job: Job, ask: Ask) -> Outcome: ...

    def room(self, task: Task, treatment: Treatment, max_tokens: int) -> int:
        """The most tokens that any of its prompts needs besides bundle and instructions."""

    def copies(self, task: Task, treatment: Treatment) -> int:
        """The most times that any of its prompts holds the bundle."""


def driver_for(treatment: Treatment) -> Driver:
    return _load(treatment.driver)


@cache
def _load(name: str) -> Driver:
    return cast(Driver, plugins.load("ctxlab.readers.drivers", name, "driver"))
