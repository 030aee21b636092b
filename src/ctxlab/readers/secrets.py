"""API keys: read from the environment, and hidden in whatever a server sends back."""

import os
import re

from ctxlab.errors import RefusedError

SHORTEST_KEY = 7
"""Anything shorter is a placeholder such as "ollama", which is hidden nowhere."""
_RANDOM = re.compile(r".{20,}|(?=.*\d)(?=.*[A-Za-z]).{12,}")
"""A key that no model would write by chance. Any other, such as "anything", is left in replies."""


def key_from(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise RefusedError(f"${variable} does not hold a key. Run: export {variable}=…")
    return key


class Secrets:
    def __init__(self, *values: str) -> None:
        keys = {part for value in values for part in (value, value.rpartition(" ")[2])}
        longest_first = sorted(keys, key=len, reverse=True)
        self._all = _pattern([key for key in longest_first if len(key) >= SHORTEST_KEY])
        self._random = _pattern([key for key in longest_first if _RANDOM.fullmatch(key)])

    def hidden(self, text: str, *, in_reply: bool = False) -> str:
        """Return the text with `[key]` in place of each secret."""
        pattern = self._random if in_reply else self._all
        return pattern.sub("[key]", text) if pattern else text


def _pattern(keys: list[str]) -> re.Pattern[str] | None:
    """A server that echoes a key may escape its punctuation, as JSON or as a URL."""

    def spellings(c: str) -> str:
        escaped = rf"(?:\\{{0,3}}{re.escape(c)}|(?:\\{{1,2}}u00|%)(?i:{ord(c):02x}))"
        return c if c.isalnum() else escaped

    return re.compile("|".join("".join(map(spellings, key)) for key in keys)) if keys else None
