"""The answer stands in the reply as whole words: 80 is not in 8080, nor "no" in "not"."""

import re

import regex

from ctxlab.errors import InputError
from ctxlab.experiment.task import Task
from ctxlab.grading.grader import Grader
from ctxlab.grading.matching import check_by, fold, grade_by

# Scripts that put no space around a word have no boundary to look for.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = rf"[^\W{_UNSPACED}]"
_WORD_START = regex.compile(rf"(?<!{_WORD})|(?!{_WORD})")
_WORD_END = regex.compile(rf"(?!{_WORD})|(?<!{_WORD})")
_INNER_COMMA = r"(?<=(?<!\d)\d{1,3},)\d{1,3}(?!\d)"  # as in 1,080 and 0,5, but not 80,8080
# Not after "1." or "1,", a bare point or a minus sign; not before ".5" or ",000". Units may follow.
_NUMBER_START = regex.compile(rf"(?<!{_WORD}|\d\.|(?<!\w)[.−-])(?!{_INNER_COMMA})")
_NUMBER_END = regex.compile(rf"(?![a-z_]*\d|\.0*[1-9]|\.\d+\.\d|,{_INNER_COMMA})")


def _contains(reply: str, answer: str) -> bool:
    text, wanted = fold(reply), fold(answer)
    start = _NUMBER_START if wanted[0].isdecimal() else _WORD_START
    end = _NUMBER_END if wanted[-1].isdecimal() else _WORD_END
    at = text.find(wanted)
    while at >= 0:
        if start.match(text, at) and end.match(text, at + len(wanted)):
            return True
        at = text.find(wanted, at + 1)
    return False


def _check(task: Task) -> None:
    check_by(_contains, task)
    for column, answer in (("expected", task.expected), ("harmful", task.harmful)):
        if re.fullmatch(r'\[".*"\]', answer.strip()):
            raise InputError(
                f'"{column}" is a list, but the grader "contains" looks for one text. For any of '
                'several, use the grader "regex" with one|other.'
            )


GRADER = Grader(
    version="1",
    grade=lambda outcome, task: grade_by(_contains, outcome.reply, task),
    check=_check,
)
