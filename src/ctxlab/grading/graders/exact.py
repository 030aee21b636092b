"""The whole reply is the answer, apart from case, spacing, markup and a closing full stop."""

import re

from ctxlab.grading.grader import Grader
from ctxlab.grading.markup import normalize
from ctxlab.grading.matching import check_by, grade_by, looks_like_markup, unmarked
from ctxlab.text import fold

_MATH = re.compile(r"^\$\$?([^$]+)\$\$?(?=\.?$)")


def _equals(reply: str, answer: str) -> bool:
    if _same(fold(normalize(reply)), fold(normalize(answer))):
        return True
    said = fold(unmarked(_MATH.sub(r"\1", reply.strip())))
    # What looks like markup in an answer is part of it: __init__ is not init.
    return _same(said, fold(normalize(answer) if looks_like_markup(answer) else unmarked(answer)))


def _same(said: str, meant: str) -> bool:
    return bool(said) and any(
        meant in (said, said + stop, said.removesuffix(stop).rstrip()) for stop in ".。।"
    )


GRADER = Grader(
    version="2",
    grade=lambda outcome, task: grade_by(_equals, outcome.reply, task),
    check=lambda task: check_by(_equals, task),
)
