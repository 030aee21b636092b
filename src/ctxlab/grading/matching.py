"""What the graders that match text have in common."""

import unicodedata
from collections.abc import Callable

from ctxlab.errors import InputError
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Grade
from ctxlab.grading.markup import BOXED, normalize, plain

Matcher = Callable[[str, str], bool]
"""Whether a reply, the first argument, gives an answer, the second."""

_QUOTES = str.maketrans("‘’“”", "''\"\"")


def fold(text: str) -> str:
    """Without the differences of case, spacing, accent encoding and quote style."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().translate(_QUOTES).split())


def forms(text: str) -> tuple[str, ...]:
    """Return the folded text as it was written, and then as it reads without its markup."""
    return fold(normalize(text)), fold(plain(text).replace(BOXED, " "))


def grade_by(matches: Matcher, reply: str, task: Task) -> Grade:
    harmful = matches(reply, task.harmful) if task.harmful.strip() else None
    return Grade(score=float(matches(reply, task.expected)), harmful=harmful)


def require_expected(task: Task) -> None:
    if not task.expected.strip():
        raise InputError('"expected" is empty. Fill it in or remove the row.')


def check_by(matches: Matcher, task: Task) -> None:
    require_expected(task)
    if task.harmful.strip() and matches(task.expected, task.harmful):
        raise InputError('the "expected" answer would also count as "harmful". Change one.')
    if task.harmful.strip() and matches(task.harmful, task.expected):
        raise InputError('the "harmful" answer would also count as "expected". Change one.')
