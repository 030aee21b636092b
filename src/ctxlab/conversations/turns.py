"""A task's turns, from a cell of the task file."""

import json
import re

from ctxlab.errors import InputError

_SEPARATOR = re.compile(r"^[ \t]*---+[ \t]*\r?$", re.MULTILINE)
_LOOKS_LIKE_JSON = re.compile(r"""\s*\[\s*(["'“{\[\]]|\d+\s*,)""")


def parse_turns(cell: str) -> tuple[str, ...]:
    """A JSON list (which a YAML list becomes), or texts with a line of `---` between them."""
    if not _LOOKS_LIKE_JSON.match(cell):
        return tuple(turn.strip() for turn in _SEPARATOR.split(cell) if turn.strip())
    try:
        turns = json.loads(cell, parse_int=str, parse_float=str)
        json.dumps(turns, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise InputError(
            "it begins like a JSON list, but is not one. Correct it, or write the turns as plain "
            "text with a line of --- between them."
        ) from None
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn, str) or not turn.strip():
            raise InputError(
                f"turn {number} is empty or is not text. List only what the user says, and put a "
                "turn that holds a colon in quotes."
            )
    return tuple(turns)
