"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from ctxlab.errors import InputError

Mark = Literal[".", ","]

_PLAIN = re.compile(r"[+-]?[0-9]+(?:\.[0-9]+)?")
_SIGNS = str.maketrans(
    {"−": "-", "–": "-", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "},
)


def _form(mark: str, groupers: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?P<by>[{groupers}])\d{{3}}(?:(?P=by)\d{{3}})*|\d*"
    return re.compile(
        rf"(?P<sign>[+-]?)(?=[{mark}]?\d)(?P<whole>{whole})(?:[{mark}](?P<part>\d*))?"
        r"(?P<power>[eE][+-]?\d{1,3})?(?P<percent> ?%)?"
    )


_FORMS: dict[Mark, re.Pattern[str]] = {".": _form(".", ", '"), ",": _form(",", ". '")}


def parse_number(text: str, mark: Mark | None = None) -> float:
    """A finite number; `50%` is 0.5. The InputError has no place: the caller adds it.

    `mark` settles the forms that can be read both ways. Without it `1,234` is refused, and `1.234`
    has a decimal point.
    """
    plain = mark != "," and _PLAIN.fullmatch(text)
    number = float(text if plain else parse_decimal(text, mark))
    if not math.isfinite(number):
        raise InputError(f'"{text[:60]}" is too large a number. Correct it.')
    return number


def parse_decimal(text: str, mark: Mark | None = None) -> Decimal:
    """As `parse_number`, but exact."""
    point, comma = _reading(text, "."), _reading(text, ",")
    if point is None or comma is None:
        if (only := comma if point is None else point) is None:
            raise InputError(f'"{text[:60]}" is not a number. Write one like 12 or 0.75.')
        return only
    if mark is None and "," in text:
        raise InputError(
            f'"{text}" could be {point} or {comma}. Write it with a decimal point and no '
            "thousands separator."
        )
    return comma if mark == "," else point


def decimal_mark(texts: Iterable[str]) -> Mark | None:
    """The mark that a column's unambiguous numbers agree on, if they do."""
    marks: set[Mark] = set()
    for text in set(texts):
        if "," in text or "." in text:
            clean = text.strip().translate(_SIGNS)
            fits = [mark for mark, form in _FORMS.items() if form.fullmatch(clean)]
            if len(fits) == 1:
                marks.add(fits[0])
    return marks.pop() if len(marks) == 1 else None


def _reading(text: str, mark: Mark) -> Decimal | None:
    found = _FORMS[mark].fullmatch(text.strip().translate(_SIGNS))
    if not found:
        return None
    whole = found["whole"].replace(found["by"], "") if found["by"] else found["whole"]
    power = int((found["power"] or "e0")[1:]) - (2 if found["percent"] else 0)
    return Decimal(f"{found['sign']}{whole}.{found['part'] or ''}e{power}")
