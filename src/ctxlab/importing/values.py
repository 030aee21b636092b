"""The values in another harness's results. Each parser gives None for a value that is unknown."""

from collections.abc import Callable

from ctxlab.errors import InputError
from ctxlab.files.numbers import Mark, parse_number

Value = str | float | bool | None
Parser = Callable[[str, Mark | None], Value]

_UNKNOWN = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n", "-", "–", "—"}
_YES_NO = dict.fromkeys(("true", "yes", "y"), True) | dict.fromkeys(("false", "no", "n"), False)
_OUTCOMES = (
    _YES_NO
    | dict.fromkeys(("pass", "passed", "correct", "c"), True)
    | dict.fromkeys(("fail", "failed", "incorrect", "i"), False)
)
_LARGEST_REPEAT = 2**31 - 1
_LARGEST_AMOUNT = 1e12


def name(text: str, mark: Mark | None) -> str:
    if not text.strip():
        raise InputError("it is empty. Fill it in or remove the row.")
    return text.strip()


def label(text: str, mark: Mark | None) -> str | None:
    return text.strip() or None


def verbatim(text: str, mark: Mark | None) -> str | None:
    return text or None


TEXT = (name, label, verbatim)


def score(text: str, mark: Mark | None) -> float | None:
    word = text.strip().casefold()
    if word in _UNKNOWN:
        return None
    if word in _OUTCOMES:
        return float(_OUTCOMES[word])
    try:
        number = parse_number(word, mark)
    except InputError:
        raise InputError(
            f'"{text[:60]}" is not a score. Write a number from 0 to 1, pass or fail, or true or '
            "false; leave it empty if the run gave no result."
        ) from None
    if not 0 <= number <= 1:
        raise InputError(f"{text} is outside 0 to 1. Divide the scores by the highest possible.")
    return number


def flag(text: str, mark: Mark | None) -> bool | None:
    word = text.strip().casefold()
    if word in _UNKNOWN:
        return None
    known = _YES_NO | {"1": True, "1.0": True, "0": False, "0.0": False}
    if word not in known:
        raise InputError(f'"{text[:60]}" is neither true nor false. Write one, or leave it empty.')
    return known[word]


def amount(text: str, mark: Mark | None) -> float | None:
    if text.strip().casefold() in _UNKNOWN:
        return None
    number = parse_number(text.strip(), mark)
    if not 0 <= number <= _LARGEST_AMOUNT:
        raise InputError(f"{text[:60]} is impossible. Leave it empty if it is unknown.")
    return number


def count(text: str, mark: Mark | None) -> int | None:
    """A count has no decimals, so `1,234` is a thousand and more unless the column disagrees."""
    number = amount(text, mark or ".")
    if number is not None and not number.is_integer():
        raise InputError(f"{text[:60]} is not a whole number. Correct it.")
    return None if number is None else int(number)


def repeat(text: str, mark: Mark | None) -> int:
    number = count(text, mark)
    if number is None or number > _LARGEST_REPEAT:
        raise InputError(f'"{text[:60]}" does not number a repeat. Write 0, 1, 2 and so on.')
    return number
