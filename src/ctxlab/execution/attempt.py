"""One attempt at one cell: send and prove, then grade and record."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from ctxlab.core.cell import Cell
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.execution.dealing import deal
from ctxlab.execution.log import CallLog
from ctxlab.execution.recall import Answer
from ctxlab.execution.run import Clearance, Run
from ctxlab.grading.grader import Grader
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
    return await conclude(run, cell, await ask(run, clearance, cell), task_run_id)


async def attempt_batch(
    run: Run, clearance: Clearance, cells: list[Cell], task_run_id: str
) -> list[Attempt]:
    attempts = []

    async def one(cell: Cell) -> None:
        attempts.append(await attempt_cell(run, clearance, cell, task_run_id))

    await deal(cells, one, run.slots, run.brake, run.dealing)
    return attempts


async def ask(run: Run, clearance: Clearance, cell: Cell) -> Answer | CallFailedError:
    """The half that needs the reader, and none of the user's files."""
    run.demand(clearance, cell.reader)
    if stored := run.recall.ungraded.pop(cell.id, None):
        return stored
    log = CallLog(run, cell.reader, cell)
    try:
        outcome = await run.readers[cell.reader].attempt(run.jobs.cell(cell), log)
    except CallFailedError as failure:
        return failure
    return Answer(outcome, log.proof, log.reused)


async def conclude(
    run: Run, cell: Cell, answer: Answer | CallFailedError, task_run_id: str
) -> Attempt:
    row: dict[str, Any] = {"task_run_id": task_run_id}
    if isinstance(answer, CallFailedError):
        run.brake.failed(answer)
        detail = str(answer)
        if answer.lasting:
            fix = run.readers[cell.reader].fix(answer)
            detail += f" {fix} That takes a new wave: a rerun sends the same bytes."
        attempt = Attempt("undelivered" if answer.breaks else "error", detail)
    else:
        run.brake.delivered()
        task = run.jobs.tasks[cell.task]
        attempt = await _graded(answer.outcome, task, run.graders[task.grader])
        row |= {"proof": answer.proof, "reused": answer.reused}
    record(run, cell, {name: getattr(attempt, name) for name in Attempt.__slots__} | row)
    return attempt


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
    facts.update(grade.facts)
    return Attempt(grade.status, grade.detail or None, reply, *verdict, facts or None)
