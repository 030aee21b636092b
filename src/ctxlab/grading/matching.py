"""What the graders that match text have in common."""

import re
from collections.abc import Callable

from ctxlab.core.outcome import Grade
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.grading.markup import BOXED, plain

Matcher = Callable[[str, str], bool]
"""Whether a reply, the first argument, gives an answer, the second."""

_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:(?:,\d\d){0,9}(?:,\d{3})++|(?:'\d{3})++)(?!,?\d)")
_THIN_SPACE = re.compile(r"[\xa0\u2009\u202f\\](?<=\d.)(?:(?<=\\),|(?<!\\))(?=\d{3}(?!\d))")
_SEPARATOR = re.compile(r"[,']\d\d\d")


def unmarked(text: str) -> str:
    """Return the text without markup, thousands separators or a space before a percent sign."""
    text = plain(_THIN_SPACE.sub(",", text)).replace(BOXED, " ").replace("–", "-")
    if _SEPARATOR.search(text):
        text = _GROUPED.sub(lambda found: re.sub("[,']", "", found[0]), text)
    return text.replace(" %", "%")


def looks_like_markup(answer: str) -> bool:
    """Return whether an answer has a character that Markdown or LaTeX gives a meaning."""
    return not set(answer).isdisjoint("*_`\\<{~#")


def grade_by(matches: Matcher, reply: str, task: Task) -> Grade:
    harmful = matches(reply, task.harmful) if task.harmful.strip() else None
    return Grade(score=float(matches(reply, task.expected)), harmful=harmful)


def require_expected(task: Task) -> None:
    if not task.expected.strip():
        raise InputError('"expected" is empty. Fill it in or remove the row.')


def refuse_harmful(task: Task) -> None:
    if task.harmful.strip():
        raise InputError('this grader cannot look for "harmful". Empty it, or use another grader.')


def check_by(matches: Matcher, task: Task) -> None:
    require_expected(task)
    if task.harmful.strip() and matches(task.expected, task.harmful):
        raise InputError('the "expected" answer would also count as "harmful". Change one.')
    if task.harmful.strip() and matches(task.harmful, task.expected):
        raise InputError('the "harmful" answer would also count as "expected". Change one.')
