"""What a named check makes of its grader's grade, and what a failed one does to the score."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ctxlab.core.check import Check
from ctxlab.core.outcome import Grade


class CheckScore(NamedTuple):
    check: Check
    score: float | None
    """None if its grader crashed."""
    detail: str

    def as_json(self) -> dict[str, str | float | None]:
        return {"name": self.check.name, "score": self.score, "detail": self.detail or None}


def check_score(check: Check, grade: Grade) -> CheckScore:
    """A reply that did not parse fails, also under `not`: nothing was shown about it."""
    flips = check.negated and grade.status == "graded" and grade.score is not None
    return CheckScore(check, 1 - (grade.score or 0) if flips else grade.score, grade.detail)


def with_must_pass(grade: Grade, scores: Iterable[CheckScore]) -> Grade:
    """Return the grade, at 0 if a check that must pass scored below 1."""
    failed = [
        f'"{check.name}"'
        for check, score, _ in scores
        if check.must_pass and score is not None and score < 1
    ]
    if not failed or grade.status == "unparsed":
        return grade
    was = "" if grade.score is None else f"; the grader gave {grade.score:g}"
    detail = f"it failed {', '.join(failed)}, which must pass{was}"
    detail += grade.detail and f" ({grade.detail})"
    return replace(grade, score=0.0, status="graded", detail=detail)
