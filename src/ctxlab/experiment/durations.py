"""A length of time as a user writes it."""

import re

from ctxlab.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?) ?([smhd])"


def seconds(text: str) -> float:
    words = text.strip().lower()
    if words != "0" and not re.fullmatch(f"(?:{_PART} ?)+", words):
        raise InputError(f'"{text}" is not a length of time. Write it like 90s, 30m or 1h30m.')
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, words))
