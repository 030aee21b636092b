"""The whole reply is the answer, apart from case, spacing, markup and a closing full stop."""

from ctxlab.grading.grader import Grader
from ctxlab.grading.markup import normalize
from ctxlab.grading.matching import check_by, fold, forms, grade_by


def _equals(reply: str, answer: str) -> bool:
    meant = fold(normalize(answer))
    return any(
        said and meant in (said, *(form for stop in ".。।" for form in _stopped(said, stop)))
        for said in forms(reply)
    )


def _stopped(text: str, stop: str) -> tuple[str, str]:
    return text + stop, text.removesuffix(stop).rstrip()


GRADER = Grader(
    version="2",
    grade=lambda outcome, task: grade_by(_equals, outcome.reply, task),
    check=lambda task: check_by(_equals, task),
)
