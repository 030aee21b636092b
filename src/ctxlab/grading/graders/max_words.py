"""The reply has at most as many words as `expected` says."""

import regex

from ctxlab.core.outcome import Grade, Outcome
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.grading.grader import Grader
from ctxlab.grading.matching import refuse_harmful

# Chinese and Japanese put no space between words, so each of their characters counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[\p{{L}}\p{{N}}][^\s{_UNSPACED}]*")
_LIMIT = regex.compile(r"\s*([0-9]{1,9})(?:\.0)?\s*")


def _limit(task: Task) -> int:
    if not (found := _LIMIT.fullmatch(task.expected)):
        raise InputError(
            f'"expected" is "{task.expected[:60]}", but "max_words" needs a whole number. '
            "Write one like 60."
        )
    return int(found[1])


def _grade(outcome: Outcome, task: Task) -> Grade:
    words, limit = len(_WORD.findall(outcome.reply)), _limit(task)
    return Grade(float(words <= limit), detail=f"{words:,} of at most {limit:,} words")


def _check(task: Task) -> None:
    _limit(task)
    refuse_harmful(task)


GRADER = Grader(version="1", grade=_grade, check=_check)
