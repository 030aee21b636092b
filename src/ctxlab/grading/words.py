"""Finds a text as whole words: 80 is not in 8080, "no" is not in "not", and C is not in C++."""

from collections.abc import Iterator

import regex

# Scripts that put no space around a word have no boundary to look for.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = rf"[^\W{_UNSPACED}]"
_WORD_START = regex.compile(rf"(?<!{_WORD}|{_WORD}'(?=(?:s|t|d|m|ll|re|ve)\b))|(?!{_WORD})")
_WORD_END = regex.compile(rf"(?!{_WORD}|\+\+|#(?!\w)|'t\b)|(?<!{_WORD})(?!(?<=\+)\+)")
_INNER_COMMA = r"(?<=(?<!\d)\d{1,3},)\d{1,3}(?!\d)"  # as in 1,080 and 0,5, but not 80,8080
# Not after "1." or "1,", a bare point or a minus sign; not before ".5" or ",000". Units may follow.
_NUMBER_START = regex.compile(
    rf"(?<!{_WORD}|\d\.|(?<!{_WORD})-|(?<!\w)\.|\^\{{?-?)(?!{_INNER_COMMA})"
    r"(?!(?<=(?<![\d./])\d\d?/)\d\d?(?![\d/]))"  # nor under a fraction's bar
)
_NUMBER_END = regex.compile(
    rf"(?![a-z_]*\d|\.0*[1-9]|\.\d+\.\d|,{_INNER_COMMA})"
    r"(?!(?<=(?<![\d./])\d\d?)(?: \d)?/\d\d?(?![\d/]))"  # nor over one
)
_MINUS_START = regex.compile(rf"(?<!{_WORD})")


def find_words(text: str, wanted: str) -> Iterator[int]:
    """Yield each position at which `wanted` stands whole. Both are in lower case."""
    start = _NUMBER_START if wanted[0].isdecimal() else _WORD_START
    if wanted[0] == "-" and wanted[1:2].isdecimal():
        start = _MINUS_START
    end = _NUMBER_END if wanted[-1].isdecimal() else _WORD_END
    at = text.find(wanted)
    while at >= 0:
        if start.match(text, at) and end.match(text, at + len(wanted)):
            yield at
        at = text.find(wanted, at + 1)
