"""The answer stands in the reply as whole words: 80 is not in 8080, nor "no" in "not"."""

import re

from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.grading.choices import chosen, first_alike, options_of, stands_as_letter
from ctxlab.grading.grader import Grader
from ctxlab.grading.markup import normalize
from ctxlab.grading.matching import check_by, grade_by, looks_like_markup, unmarked
from ctxlab.grading.words import find_words
from ctxlab.text import fold

_FULL_STOP = re.compile(r"(?<=\w\w)[.。]\s*\Z")
_YES_OR_NO = re.compile(r"(?:answer: )?(yes|no)(?:[.,!:;]| -| ?—|$)")


def _contains(reply: str, answer: str) -> bool:
    answer = _FULL_STOP.sub("", answer)
    wanted = fold(normalize(answer))
    if wanted in ("true", "false"):  # as a file writes the answer to a yes-or-no question
        said = fold(unmarked(reply.strip().partition("\n")[0]))
        if (opening := _YES_OR_NO.match(said)) and not re.search(r"\b(?:true|false)\b", said):
            return (opening[1] == "yes") == (wanted == "true")
    if len(wanted) == 1 and wanted.isascii() and wanted.isalpha():
        return stands_as_letter(unmarked(reply), wanted)
    if not looks_like_markup(wanted):
        return _stands(fold(unmarked(reply)), fold(unmarked(answer)))
    # What looks like markup may be the answer itself: __init__, *.py, \frac{1}{2}.
    return _stands(fold(normalize(reply)), wanted) or _stands(fold(unmarked(reply)), wanted)


def _stands(text: str, wanted: str) -> bool:
    return bool(wanted) and wanted in text and next(find_words(text, wanted), None) is not None


def _grade(outcome: Outcome, task: Task) -> Grade:
    letter = task.expected.strip("() \t\n").upper()
    if len(letter) == 1 and letter in (options := options_of(task)):
        letters = chosen(outcome.reply, options)

        def matches(reply: str, answer: str) -> bool:
            if (letter := answer.strip("() \t\n").upper()) in options:
                return letters == {first_alike(letter, options)}
            return _contains(reply, answer)

        return grade_by(matches, outcome.reply, task)
    return grade_by(_contains, outcome.reply, task)


def _check(task: Task) -> None:
    check_by(_contains, task)
    for column, answer in (("expected", task.expected), ("harmful", task.harmful)):
        if re.fullmatch(r'\[".*"\]', answer.strip()):
            raise InputError(
                f'"{column}" is a list, but the grader "contains" looks for one text. For any of '
                'several, use the grader "regex" with one|other.'
            )


GRADER = Grader(version="2", grade=_grade, check=_check)
