"""No score until a person gives one with `ctxlab review`."""

from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.grading.grader import Grader


def _grade(outcome: Outcome, task: Task) -> Grade:
    return Grade(score=None, status="unreviewed")


GRADER = Grader(version="1", grade=_grade)
