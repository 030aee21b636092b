"""Grades each cell's answer and records the attempt."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ctxlab.core.cell import Cell
from ctxlab.core.check import JUDGE, Check
from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.core.transcript import as_json
from ctxlab.execution.judging import ask_judge
from ctxlab.execution.reuse import Answer
from ctxlab.execution.sender import Sender
from ctxlab.execution.wave import Work
from ctxlab.grading.checks import CheckScore, check_score, with_must_pass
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
    def __init__(self, work: Work, journal: Writer, sender: Sender) -> None:
        self._plan, self._wave_id = work.plan, work.wave_id
        self._journal, self._sender, self._limits = journal, sender, sender.limits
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
            attempt = await self._graded(answer.outcome, cell)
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

    async def _graded(self, outcome: Outcome, cell: Cell) -> Attempt:
        task, reply, facts = self._tasks[cell.task], outcome.reply, dict(outcome.facts)
        if outcome.cut_off:
            detail = "the reply hit the output limit (max_tokens in the reader's options)"
            return Attempt("cut_off", detail, reply, facts=facts or None)
        if task.grader == JUDGE:
            grade = await self._judge(outcome, cell, self._plan.settings.rubric)
        else:
            grade = await self._grade("the grader", outcome, task)
        checks = [check for check in self._plan.design.checks if check.applies_to(task.id)]
        scores = [await self._check(check, outcome, cell) for check in checks]
        if scores:
            facts["checks"] = [score.as_json() for score in scores]
        crash = next((each.detail for each in scores if each.score is None), None)
        if isinstance(grade, str) or crash:
            facts["transcript"] = as_json(outcome.transcript)  # for a rerun to grade
            return Attempt("error", grade if isinstance(grade, str) else crash, reply, facts=facts)
        grade = with_must_pass(grade, scores)
        names = dict.fromkeys((task.grader, *(check.grader for check in checks)))
        version = "+".join(self.graders[name].version for name in names)
        verdict = grade.score, grade.harmful, grade.action, version
        facts.update(grade.facts)
        return Attempt(grade.status, grade.detail or None, reply, *verdict, facts or None)

    async def _check(self, check: Check, outcome: Outcome, cell: Cell) -> CheckScore:
        task = self._tasks[cell.task]
        if check.grader == JUDGE:
            grade = await self._judge(
                outcome, cell, check.rubric_for(task.id, self._plan.settings.rubric)
            )
        else:
            grade = await self._grade(f'the check "{check.name}"', outcome, check.task_for(task))
        if isinstance(grade, str):
            return CheckScore(check, None, grade)
        return check_score(check, grade)

    async def _judge(self, outcome: Outcome, cell: Cell, rubric: str) -> Grade | str:
        """Return the judge's grade, or why it gave none."""
        try:
            grade = await ask_judge(self._sender, outcome, self._tasks[cell.task], rubric, cell)
        except (CallFailedError, ValueError) as error:
            if isinstance(error, CallFailedError) and "model_changed" in error.breaks:
                self._limits.failed(error)
            self._limits.crashed("the judge", str(error))
            return f"the judge failed: {error}"
        self._limits.graded("the judge")
        return grade

    async def _grade(self, who: str, outcome: Outcome, task: Task) -> Grade | str:
        """Return the grade of the task's grader, or why it crashed."""
        grader = self.graders[task.grader]
        try:
            if grader.slow:
                grade = await asyncio.to_thread(grader.grade, outcome, task)
            else:
                grade = grader.grade(outcome, task)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self._limits.crashed(who, cause)
            return f"{who} crashed: {cause}"
        self._limits.graded(who)
        return grade
