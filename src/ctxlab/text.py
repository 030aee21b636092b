"""Normalising text, for comparing it and for printing it."""

import re
import unicodedata

_QUOTES = str.maketrans("‘’“”", "''\"\"")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def fold(text: str) -> str:
    """Without the differences of case, spacing, accent encoding and quote style."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().translate(_QUOTES).split())


def printable(text: str) -> str:
    """Control characters are spelt out, so that a reply cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)
