"""A regular expression is found somewhere in the reply."""

import regex

from ctxlab.core.task import Task
from ctxlab.grading.grader import Grader
from ctxlab.grading.matching import grade_by, require_expected
from ctxlab.patterns import check_pattern

TIMEOUT_SECONDS = 1.0


def _found(reply: str, pattern: str) -> bool:
    try:
        found = regex.search(
            pattern.strip(), reply.strip(), timeout=TIMEOUT_SECONDS, concurrent=True
        )
    except TimeoutError:
        # Not a score of 0: nobody knows whether the reply was right.
        raise TimeoutError(
            f"the pattern {pattern} ran for over {TIMEOUT_SECONDS:g} s on this reply. "
            "Remove its nested repeats."
        ) from None
    return found is not None


def _check(task: Task) -> None:
    require_expected(task)
    for column, pattern in (("expected", task.expected), ("harmful", task.harmful)):
        check_pattern(column, pattern.strip())


GRADER = Grader(
    version="2",
    grade=lambda outcome, task: grade_by(_found, outcome.reply, task),
    check=_check,
    slow=True,
)
