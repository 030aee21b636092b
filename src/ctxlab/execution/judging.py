"""Has the judge grade one reply."""

from dataclasses import replace

from ctxlab.bundles.bundle import Bundle
from ctxlab.core.cell import Cell
from ctxlab.core.design import Treatment
from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.delivery.envelope import Block
from ctxlab.delivery.receipt import PARAMETER
from ctxlab.execution.sender import Sender
from ctxlab.grading.graders import judge
from ctxlab.readers.reader import Job
from ctxlab.reasoning import split_reasoning


async def ask_judge(
    sender: Sender, outcome: Outcome, task: Task, rubric: str, cell: Cell | None = None
) -> Grade:
    """Raises CallFailedError, or ValueError for an answer with no verdict. A gate has no cell."""
    answer = replace(outcome, reply=split_reasoning(outcome.reply)[1])
    block = Block(Bundle.of(judge.record(answer, task, rubric), PARAMETER))
    asked = Task(id=task.id, prompt=judge.question(rubric))
    job = Job(asked, block, "", "user", Treatment(), schema=judge.SCHEMA)
    while True:
        said, was_stored = await sender.send_to_judge(job, cell)
        try:
            return judge.GRADER.grade(said, task)
        except ValueError:
            if not was_stored:  # a stored answer with no verdict is why this cell is tried again
                raise
