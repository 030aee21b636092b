"""The answer stands in the reply as whole words: 80 is not in 8080, nor "no" in "not"."""

import re

from ctxlab.errors import InputError
from ctxlab.experiment.task import Task
from ctxlab.grading.choices import chosen, options_of, stands_as_letter
from ctxlab.grading.grader import Grade, Grader, Outcome
from ctxlab.grading.markup import BOXED, normalize, plain
from ctxlab.grading.matching import check_by, fold, grade_by
from ctxlab.grading.words import find_words

_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:'\d{3})+)(?!,?\d)")
_THIN_SPACE = re.compile(r"(?<=\d)(?:[\xa0\u2009\u202f]|\\,)(?=\d{3}(?!\d))")
_EN_DASH = str.maketrans("–", "-")


def _contains(reply: str, answer: str) -> bool:
    wanted = _folded(normalize(answer))
    reply = _THIN_SPACE.sub(",", reply)
    bare = plain(reply).replace(BOXED, " ")
    if len(wanted) == 1 and wanted.isascii() and wanted.isalpha():
        return stands_as_letter(bare, wanted)
    if _stands(_folded(bare), _folded(normalize(_THIN_SPACE.sub(",", answer)))):
        return True
    # What looks like markup may be the answer itself: __init__, *.py, \frac{1}{2}.
    return bool(re.search(r"[*_`\\<{~#]", wanted)) and _stands(_folded(normalize(reply)), wanted)


def _folded(text: str) -> str:
    return fold(text).translate(_EN_DASH)


def _stands(text: str, wanted: str) -> bool:
    if not wanted:
        return False
    if next(find_words(text, wanted), None) is not None:
        return True
    return next(find_words(_ungrouped(text), _ungrouped(wanted)), None) is not None


def _ungrouped(text: str) -> str:
    return _GROUPED.sub(lambda found: re.sub("[,']", "", found[0]), text)


def _grade(outcome: Outcome, task: Task) -> Grade:
    letter = task.expected.strip().upper()
    if len(letter) == 1 and letter in (options := options_of(task)):
        letters = chosen(outcome.reply, options)

        def matches(reply: str, answer: str) -> bool:
            letter = answer.strip().upper()
            return letters == {letter} if letter in options else _contains(reply, answer)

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
