"""Grades each cell's answer and records the attempt."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ctxlab.core.cell import Cell
from ctxlab.core.outcome import Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import as_json
from ctxlab.execution.limits import RunLimits
from ctxlab.execution.reuse import Answer
from ctxlab.execution.wave import Work
from ctxlab.grading.grader import Grader
from ctxlab.grading.loading import load_grader
from ctxlab.readers.reader import CallFailedError
from ctxlab.store.journal import Writer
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
    proof: str | None = None
    reused: bool | None = None

    @property
    def failed(self) -> bool:
        return self.status in RERUN_TAKES


class Scorer:
    def __init__(self, work: Work, journal: Writer, limits: RunLimits) -> None:
        self._plan, self._wave_id = work.plan, work.wave_id
        self._journal, self._limits = journal, limits
        self._tasks = {task.id: task for task in work.plan.tasks}
        self.due = len(work.cells)
        """Cells that would still need a `rerun`."""
        self.advance: Callable[[int], None] = lambda cells: None
        """Moves the progress bar."""

    @cached_property
    def graders(self) -> dict[str, Grader]:
        return {name: load_grader(name, self._plan.source.parent) for name in self._plan.graders}

    async def score(
        self, cell: Cell, answer: Answer | CallFailedError, task_run_id: str
    ) -> Attempt:
        if isinstance(answer, CallFailedError):
            self._limits.failed(answer)
            status = "undelivered" if answer.breaks else "error"
            attempt = Attempt(status, f"{answer}{answer.advice}")
        else:
            self._limits.delivered()
            task = self._tasks[cell.task]
            attempt = await _graded(answer.outcome, task, self.graders[task.grader])
            attempt = replace(attempt, proof=answer.proof, reused=answer.reused)
        self.record(cell, attempt, task_run_id)
        return attempt

    def record(self, cell: Cell, attempt: Attempt, task_run_id: str | None = None) -> None:
        """The row needs no sync of its own: a lost one is made again from the recorded calls."""
        row = {name: getattr(attempt, name) for name in Attempt.__slots__}
        row |= {"wave_id": self._wave_id, "cell_id": cell.id, "attempt": cell.attempt}
        self._journal.append("attempts", row | {"task_run_id": task_run_id})
        self.due -= not attempt.failed
        self.advance(1)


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
        facts["transcript"] = as_json(outcome.transcript)  # for a rerun to grade
        return Attempt("error", detail, reply, facts=facts)
    verdict = grade.score, grade.harmful, grade.action, grader.version
    facts.update(grade.facts)
    return Attempt(grade.status, grade.detail or None, reply, *verdict, facts or None)
