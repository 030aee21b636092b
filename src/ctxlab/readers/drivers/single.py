"""One question, one reply."""

from ctxlab.bundles.tokens import at_most
from ctxlab.experiment.condition import Treatment
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Outcome
from ctxlab.readers.driver import Ask
from ctxlab.readers.reader import Job

MESSAGE_TOKENS = 12
"""Room for a chat template's marks around a message."""


async def drive(job: Job, ask: Ask) -> Outcome:
    reply = await ask(job.prompt(job.task.prompt))
    return Outcome(reply.text, cut_off=reply.finish == "length")


def room(task: Task, treatment: Treatment, max_tokens: int) -> int:
    return at_most(task.transcript) + MESSAGE_TOKENS * len(task.earlier)


def copies(task: Task, treatment: Treatment) -> int:
    return 1
