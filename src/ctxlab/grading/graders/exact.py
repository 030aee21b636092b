"""The whole reply is the answer, apart from case, spacing and a closing full stop."""

from ctxlab.grading.grader import Grader
from ctxlab.grading.matching import check_by, fold, grade_by


def _equals(reply: str, answer: str) -> bool:
    said, meant = fold(reply), fold(answer)
    return bool(said) and meant in (said, f"{said}.", said.removesuffix("."))


GRADER = Grader(
    version="1",
    grade=lambda outcome, task: grade_by(_equals, outcome.reply, task),
    check=lambda task: check_by(_equals, task),
)
