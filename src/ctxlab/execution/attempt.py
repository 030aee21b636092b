"""One attempt at one cell: send, prove, grade, record."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from ctxlab.execution.dealing import deal
from ctxlab.execution.log import CallLog
from ctxlab.execution.run import Clearance, Run
from ctxlab.execution.wave import Cell
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Grader, Outcome
from ctxlab.readers.reader import CallFailedError
from ctxlab.store.waves import RERUN_TAKES


@dataclass(frozen=True, slots=True)
class Attempt:
    status: str
    detail: str | None = None
    reply: str | None = None
    score: float | None = None
    harmful: bool | None = None
    action: str | None = None
    grader_version: str | None = None
    facts: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def failed(self) -> bool:
        return self.status in RERUN_TAKES


async def attempt_cell(run: Run, clearance: Clearance, cell: Cell, task_run_id: str) -> Attempt:
    run.demand(clearance, cell.reader)
    task, reader = run.jobs.tasks[cell.task], run.readers[cell.reader]
    grader, log = run.graders[task.grader], CallLog(run, cell.reader, cell)
    stored = run.recall.ungraded.pop(cell.id, None)
    try:
        job = run.jobs.cell(cell, grader.schema(task))
        outcome = stored.outcome if stored else await reader.attempt(job, log)
    except CallFailedError as failure:
        run.brake.failed(failure)
        detail = str(failure)
        if failure.lasting:
            detail += f" {reader.fix(failure)} That takes a new wave: a rerun sends the same bytes."
        attempt, proof = Attempt("undelivered" if failure.breaks else "error", detail), None
    else:
        run.brake.delivered()
        attempt, proof = await _graded(outcome, task, grader), (stored or log).proof
    row = {name: getattr(attempt, name) for name in Attempt.__slots__}
    row |= {"proof": proof, "reused": (stored or log).reused, "task_run_id": task_run_id}
    record(run, cell, row)
    return attempt


async def attempt_batch(
    run: Run, clearance: Clearance, cells: list[Cell], task_run_id: str
) -> list[Attempt]:
    attempts = []

    async def one(cell: Cell) -> None:
        attempts.append(await attempt_cell(run, clearance, cell, task_run_id))

    await deal(cells, one, run.slots, run.brake, run.dealing)
    return attempts


def record(run: Run, cell: Cell, attempt: dict[str, Any]) -> None:
    """It needs no sync of its own: a lost one is made again from the recorded calls."""
    place = {"wave_id": run.work.wave_id, "cell_id": cell.id, "attempt": cell.attempt}
    run.journal.append("attempts", place | attempt)
    run.due -= attempt["status"] not in RERUN_TAKES
    run.advance(1)


async def _graded(outcome: Outcome, task: Task, grader: Grader) -> Attempt:
    reply, facts = outcome.reply, dict(outcome.facts)
    if outcome.cut_off:
        detail = "the reply hit the output limit (max_tokens in the reader's options)"
        return Attempt("cut_off", detail, reply, facts=facts or None)
    try:
        if grader.slow:
            grade = await asyncio.to_thread(grader.grade, outcome, task)
        else:
            grade = grader.grade(outcome, task)
    except Exception as error:
        detail = f"the grader crashed: {type(error).__name__}: {error}"
        return Attempt("error", detail, reply, facts=facts or None)
    verdict = grade.score, grade.harmful, grade.action, grader.version
    return Attempt(grade.status, grade.detail or None, reply, *verdict, facts | grade.facts or None)
