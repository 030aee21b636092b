"""Checks a user's regular expression before it is used."""

import regex

from ctxlab.errors import InputError

MOST_REPEATS = 100_000
_PART = regex.compile(r"(?s)\{(?P<least>\d{1,30})(?:,\d*)?\}|\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|.")


def check_pattern(name: str, pattern: str) -> None:
    """Raises InputError if it is not valid, or if compiling it would fill the memory."""
    if _written_out(pattern) > MOST_REPEATS + len(pattern):
        raise InputError(
            f'the counts in "{name}" multiply to over {MOST_REPEATS:,} repeats. Lower them, '
            "or use + in place of a count."
        )
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise InputError(
            f'"{name}" is not a regular expression ({error}). Put a backslash before a '
            "symbol that is meant as text."
        ) from None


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
