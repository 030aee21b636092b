"""One question, one reply."""

from ctxlab.bundles.tokens import at_most
from ctxlab.experiment.condition import Treatment
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Outcome
from ctxlab.readers.driver import Ask
from ctxlab.readers.reader import Job


async def drive(job: Job, ask: Ask) -> Outcome:
    reply = await ask(job.prompt(job.task.prompt))
    return Outcome(reply.text, cut_off=reply.finish == "length")


def room(task: Task, treatment: Treatment, max_tokens: int) -> int:
    return at_most(task.prompt)


def copies(task: Task, treatment: Treatment) -> int:
    return 1
