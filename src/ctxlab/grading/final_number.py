"""Picks the number that a reply gives as its answer. It never looks at the right answer."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise

from ctxlab.grading.markup import BOXED, plain
from ctxlab.grading.numerals import Numeral, find_numerals, words_as_digits
from ctxlab.grading.statements import (
    ABSTENTION,
    NEGATION,
    after_retraction,
    answer_starts,
    precedes,
)

_LIST_MARK = re.compile(r"^ ?(?:\d\d?[.)] (?=\S)|(?:#+ )?Step \d+)|(?<=[\w.] )\[\d\d?\]", re.M)
_STATED_IN_WORDS = re.compile(r"nswer(?: is|:) [A-Za-z -]{3,200}")
_SENTENCE_END = re.compile(r"\n|(?<!\bRs)(?<!approx)[.!?](?= |$)|。")
_CHECK = re.compile(
    r"(?:^|(?<=[.!] )|\()[#> -]{0,6}(?:(?:to|let's|let me|let us|we can|i|quick|as a|sanity) )?"
    r"(?:double[- ])?(?:check(?:ed|ing)?|verif(?:y|ied|ying|ication)|confirm|note|proof|probe"
    r"|confidence(?=:)|know if)\b",
    re.I | re.M,
)
_ASIDE = re.compile(
    r"\([^()\n]{1,200}\)|(?:\b(?:because|since)|, (?:given|assuming)"
    r"|, which is \S+ (?:more|less|fewer))\b[^\n]*"
)
_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
_OPENS = re.compile(r"(?: [^\W\d]+){0,2}(?:\.?\n ?\n|,? (?:because|since)\b)|\.[ \n]|\n(?=[A-Z])")
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|for|after|over|per|every|across|within|during|among|on|all|each|out of)"
    r"(?: the| an?| all| those| these| his| her| their)? \$?$"
)
_OPERATOR = r"(?:[+×*÷/^]| x |[-–])"
_OPERAND_BEFORE = re.compile(
    rf"(?:[\d)%] ?{_OPERATOR} ?[$(]{{0,2}}|(?:±|\\pm ?|√|sqrt|\\log|\\ln|\\sin|\\cos)[{{(]?|\)/\()$"
)
_OPERAND_AFTER = re.compile(
    rf"\)? ?{_OPERATOR} ?[$(]{{0,2}}(?:\d|\\sqrt|√)| ?(?:√|π|\\sqrt|\\pi\b)|[a-z] ?[+^] ?[a-z]"
    r"| and a (?:half|quarter)"
)
_OR = re.compile(
    rf"(?P<unit>(?: [^\W\d]+)?)[\s,(]{{1,3}}(?:(?:or|maybe|possibly|perhaps|oder|ou|или) ){{1,2}}"
    rf"[\s{BOXED}$€£]{{0,4}}(?:[a-z] ?= ?)?| ?(?:或者?|か) ?"
)
_TO = re.compile(r" (?:to|and|bis|à) [$€£]?| ?[~到至] ?")
_CHANGE = re.compile(r"(?<!ranges )(?<!where )\b(?:from|von|de) [$€£]?$")
_BOUND = re.compile(r"\bbetween [$€£]?$")


class NoNumberError(Exception):
    """The reply gives no single number. The message says why."""


def final_number(reply: str, prompt: str) -> Numeral:
    """Return the stated answer, or else the number that the reply concludes with."""
    text = after_retraction(plain(reply))
    text = _STATED_IN_WORDS.sub(lambda found: words_as_digits(found[0]), text)
    if not re.search(r"\d", text):
        text = words_as_digits(text, pronouns=True)
    text = _LIST_MARK.sub(lambda mark: _unlisted(mark, text), text)
    numerals = find_numerals(text)
    if not numerals:
        raise NoNumberError("no number in the reply")
    reading = _Reading(text, numerals, reply, prompt)
    number = reading.stated() or reading.concluded(0, len(text))
    if number is None:
        raise NoNumberError("the reply gives no number as its answer")
    return reading.alone(number)


def _unlisted(mark: re.Match[str], text: str) -> str:
    """Return a bullet for a step's number, but keep an answer that only looks like one."""
    is_answer = mark[0][0].isdigit() and mark.start() == 0
    return mark[0] if is_answer and (mark[0] != "1. " or "\n2. " not in text) else "•"


class _Reading:
    def __init__(self, text: str, numerals: list[Numeral], reply: str, prompt: str) -> None:
        self.text, self.numerals, self.reply, self.prompt = text, numerals, reply, prompt
        self.starts = [numeral.start for numeral in numerals]

    def within(self, start: int, end: int) -> list[Numeral]:
        return self.numerals[bisect_left(self.starts, start) : bisect_left(self.starts, end)]

    def sentence_end(self, at: int) -> int:
        found = _SENTENCE_END.search(self.text, at)
        return found.start() if found else len(self.text)

    def stated(self) -> Numeral | None:
        """Return the number of the last statement of an answer, or the one that opens the reply."""
        text = self.text
        for start in answer_starts(text)[:20]:
            end = self.sentence_end(start)
            if not (numerals := self.within(start, end)):
                continue
            first = numerals[0]
            clause = _ASIDE.sub("", text[first.end : end]).partition(",")[0]
            if first.start - start <= 1 and "=" not in clause:
                return first
            heads_working = start < 12 and "=" in text[end:] and BOXED not in text[:start]
            if not heads_working and (number := self.concluded(start, end)):
                return number
        first = self.numerals[0]
        if first.start <= 1 and _OPENS.match(text, first.end):
            return first
        return None

    def concluded(self, start: int, end: int) -> Numeral | None:
        """Return the likeliest answer in the last sentence that has a number."""
        text = self.text
        numerals = self.within(start, end)
        if check := _CHECK.search(text, numerals[0].end, end):
            rest = text[check.end() : end]
            if not re.search(r"(?:\n|\. )(?:So|Thus|Therefore|Hence)\b", rest):
                numerals = self.within(start, check.start())
        numerals = [n for n in numerals[-50:] if not precedes(NEGATION, text, n.start)]
        if not numerals:
            return None
        at = numerals[-1].start
        ends = _SENTENCE_END.finditer(text, max(start, at - 400), at)
        opening = max((found.end() for found in ends), default=max(start, at - 400))
        if (declined := ABSTENTION.search(text, opening if "=" in text else start, end)) and not (
            re.search(r"\b(?:but|guess|however)\b", text[declined.end() : at], re.I)
        ):
            return None
        numerals = [numeral for numeral in numerals if numeral.start >= opening]
        for keeps in self.preferences(opening, min(end, self.sentence_end(at))):
            if len(numerals) == 1:
                break
            numerals = [numeral for numeral in numerals if keeps(numeral)] or numerals
        return numerals[-1]

    def preferences(self, start: int, end: int) -> Iterator[Callable[[Numeral], bool]]:
        """Yield what marks the answer among the numbers of one sentence, the surest sign first."""
        text = self.text
        bold = find_numerals(plain(" ; ".join(_BOLD.findall(self.reply[-600:])[-1:])))
        yield lambda n: any(n.value == other.value for other in bold)
        asides = [aside.span() for aside in _ASIDE.finditer(text, start, end)]
        concludes = re.search(r", (?:so|then|the|she|he|they|it|we)\b|\bso\b", text[start:end])
        asides = [(a, b) for a, b in asides if text[a] in "(," or not concludes]
        yield lambda n: not any(a <= n.start < b for a, b in asides)
        yield lambda n: text.startswith((" is the answer", " is correct"), n.end)
        total, *parts = [n.value or 0 for n in self.within(start, end)] or [0]
        is_broken_down = len(parts) > 1 and total == sum(parts) and "=" not in text[start:end]
        yield lambda n: is_broken_down and n.value == total
        yield lambda n: not text.endswith(("±", "± "), 0, n.start)
        equals = max(text.rfind("=", start, end), text.rfind("≈", start, end))
        yield lambda n: n.start > equals
        yield lambda n: n.value is not None
        yield lambda n: not precedes(_CIRCUMSTANCE, text, n.start)
        yield lambda n: not re.match(r"-[a-z]|(?:st|nd|rd|th)\b", text[n.end : n.end + 3])
        given = {numeral.value for numeral in find_numerals(self.prompt[-2000:])}
        yield lambda n: n.value not in given
        yield lambda n: equals >= 0 and n.start - equals < 4

    def alone(self, number: Numeral) -> Numeral:
        """Return the number, unless it is part of a range, a list of guesses or a formula."""
        text, at = self.text, bisect_left(self.starts, number.start)
        shown = text[number.start : number.end][:60]
        if number.value is None:
            raise NoNumberError(f'"{shown}" is not a number')
        if precedes(_OPERAND_BEFORE, text, number.start) or _OPERAND_AFTER.match(text, number.end):
            raise NoNumberError(f'"{shown}" is only part of a range or a formula')
        around = self.numerals[max(0, at - 1) : at + 2]
        if any(self.are_alternatives(*pair) for pair in pairwise(around)):
            raise NoNumberError("the reply gives several numbers as its answer")
        return number

    def are_alternatives(self, first: Numeral, second: Numeral) -> bool:
        text = self.text
        if first.value == second.value:
            return False
        gap = text[first.end : second.start]
        if first.scale and gap in ("", " ", " and "):
            return True
        if gap == ", " and not precedes(_CIRCUMSTANCE, text, first.start):
            return text[second.end : second.end + 1] in ",.)]\n"
        if joined := _OR.fullmatch(text, first.end, second.start):
            restated = "/" in text[first.start : second.end] or first.percent != second.percent
            restated |= "(" in gap and text.startswith(" ", second.end)
            return not restated and text.startswith(joined["unit"] or "", second.end)
        if joined := _TO.fullmatch(text, first.end, second.start):
            if "and" in joined[0]:
                return precedes(_BOUND, text, first.start)
            return not precedes(_CHANGE, text, first.start)
        return False
