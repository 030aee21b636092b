"""Finds the numbers in plain text, each with its sign, fraction, exponent and scale."""

import re
from dataclasses import dataclass
from fractions import Fraction

from ctxlab.errors import InputError
from ctxlab.files.numbers import parse_decimal

_LONGEST = 400
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "k": 3}
_SCALES |= {"lakh": 5, "crore": 7, "千": 3, "万": 4, "萬": 4, "만": 4, "亿": 8, "億": 8}
_SMALL = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {w: 20 + 10 * n for n, w in enumerate(_TENS)}
_UNDER_100 = (
    rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SMALL[1:10])})\b)?+|{'|'.join(_SMALL)})\b"
)
_UNDER_1000 = rf"{_UNDER_100}(?: hundred(?:(?: and)? {_UNDER_100})?)?+"
_LARGE = " (?:thousand|million|billion)"
# A scale that only ends the number, as in "two million", stays a word.
_IN_WORDS = re.compile(
    rf"\b{_UNDER_1000}(?:(?:{_LARGE}(?:,| and)? {_UNDER_1000})+(?:{_LARGE})?)?+\b"
    r"(?!-| (?:of|point|dozen|half|thirds?|quarters?|fifths?|tenths?)\b)",
    re.I,
)
_PRONOUN = re.compile(rf"(?:one|One(?= [a-z]))(?! hundred|{_LARGE})")

_DIGITS = r"(?:\d{1,3}(?:[ ']\d{3}(?![\d/]))++|\d++)(?:[.,]\d++)*+"
_NUMERAL = re.compile(
    rf"""(?=[-–.\d^_$€£¥₹mn])(?:
    (?P<index>[\^_](?:\{{[^{{}}]{{0,40}}\}}|\(-?[\d/.]{{1,9}}\)|-?\d+))
    | (?<![A-Za-z0-9_])(?:
        (?P<date>\d{{1,4}}(?P<by>[-/])\d\d?(?P=by)\d{{2,4}}(?!\d)|\d+(?::\d+)+)
        | (?P<sign>(?<![)%])[-–][$€£¥₹]?|(?<!\d\ )(?:minus|negative)\ [$€£¥₹]?)?
          (?:(?P<whole>\d{{1,9}})(?:\ |\ and\ )(?=\d{{1,2}}/\d))?
          (?P<digits>(?<![\w.])\.\d++|{_DIGITS})
          (?:\ ?/\ ?(?P<under>-?{_DIGITS}))?
          (?:(?:[eE]|(?P<ten>\ ?[×x*·]\ ?10)?(?P<raised>\^)[{{(]?)
             (?P<power>[+-]?\d++)(?(raised)[}})]?))?
          (?:\ ?(?P<scale>(?:{"|".join(_SCALES)})(?![a-zA-Z克米瓦])))?
          (?P<percent>\ ?(?:%|per\ ?cent\b))?
    ))""",
    re.X,
)
_INDIAN = re.compile(r"\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")


@dataclass(slots=True)
class Numeral:
    start: int
    end: int
    value: Fraction | None
    """None for digits that are no single number, such as a date or a version."""
    percent: bool = False
    scale: str = ""
    """The word that multiplied the value, such as "million"."""

    @property
    def unscaled(self) -> Fraction | None:
        """The value as the digits alone give it."""
        return self.value and self.value / 10 ** _SCALES.get(self.scale, 0)


def find_numerals(text: str) -> list[Numeral]:
    """Return the numbers in order. Exponents of units and digits in names are left out."""
    return [
        Numeral(*found.span(), _value(found), bool(found["percent"]), found["scale"] or "")
        for found in _NUMERAL.finditer(text)
        if not found["index"]
    ]


def words_as_digits(text: str, pronouns: bool = False) -> str:
    """Return the text with English number words as digits. `pronouns` leaves a lone "one"."""

    def digits(found: re.Match[str]) -> str:
        if pronouns and _PRONOUN.match(text, found.start()):
            return found[0]
        total = group = 0
        for word in re.findall(r"\w+", found[0].casefold()):
            group = (group + _WORDS.get(word, 0)) * 10 ** _SCALES.get(word, 0)
            if _SCALES.get(word, 0) > 2:
                total, group = total + group, 0
        return str(total + group)

    return _IN_WORDS.sub(digits, text)


def _value(found: re.Match[str]) -> Fraction | None:
    if found["date"] or len(found[0]) > _LONGEST or len(found["power"] or "") > 4:
        return None
    try:
        value = _decimal(found["digits"])
        if found["under"]:
            value = value / _decimal(found["under"]) + int(found["whole"] or 0)
        if found["power"]:
            power = int(found["power"])
            if abs(power) > _LONGEST:
                return None
            value = value**power if found["raised"] and not found["ten"] else value * _ten(power)
    except (InputError, ZeroDivisionError):
        return None
    if found["scale"]:
        value *= _ten(_SCALES[found["scale"]])
    return -value if found["sign"] else value


def _ten(power: int) -> Fraction:
    return Fraction(10) ** power


def _decimal(digits: str) -> Fraction:
    """Return the value of digits and separators. `1,234` is read as in English."""
    if digits.isdecimal():
        return Fraction(int(digits))
    if _INDIAN.fullmatch(digits):
        digits = digits.replace(",", "")
    return Fraction(parse_decimal(digits, "."))
