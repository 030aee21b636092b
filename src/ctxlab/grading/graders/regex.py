"""A regular expression is found somewhere in the reply."""

import regex

from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.grading.grader import Grader
from ctxlab.grading.matching import grade_by, require_expected

TIMEOUT_SECONDS = 1.0
MOST_REPEATS = 100_000
_PART = regex.compile(r"(?s)\{(?P<least>\d{1,30})(?:,\d*)?\}|\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|.")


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


def _written_out(pattern: str) -> int:
    """Return the pattern's length with each count written out, as compiling it does."""
    groups, last = [0], 0
    for part in _PART.finditer(pattern):
        if part["least"]:
            groups[-1] += last * max(0, int(part["least"]) - 1)
        elif part[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if part[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def _check(task: Task) -> None:
    require_expected(task)
    for column, pattern in (("expected", task.expected), ("harmful", task.harmful)):
        if _written_out(pattern) > MOST_REPEATS + len(pattern):
            raise InputError(
                f'the counts in "{column}" multiply to over {MOST_REPEATS:,} repeats. Lower them, '
                "or use + in place of a count."
            )
        try:
            regex.compile(pattern.strip())
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise InputError(
                f'"{column}" is not a regular expression ({error}). Put a backslash before a '
                "symbol that is meant as text."
            ) from None


GRADER = Grader(
    version="2",
    grade=lambda outcome, task: grade_by(_found, outcome.reply, task),
    check=_check,
    slow=True,
)
