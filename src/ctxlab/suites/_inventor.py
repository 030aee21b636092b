"""Invented names and numbers, which a model can know only from its context."""

import random

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Inventor:
    """Names of one length, none used twice. Values come in pairs: one true, and a look-alike."""

    def __init__(self, names: int, seed: str) -> None:
        self.random = random.Random(seed)
        self._syllables = 3
        while len(_SYLLABLES) ** self._syllables < 2 * names:
            self._syllables += 1
        self._used: set[str] = set()

    def name(self) -> str:
        while (name := "".join(self.random.choices(_SYLLABLES, k=self._syllables))) in self._used:
            pass
        self._used.add(name)
        return name

    def values(self, kind: str) -> list[str]:
        if kind == "owner":
            return [self.name().capitalize(), self.name().capitalize()]
        numbers = range(20_000, 60_000) if kind == "port" else range(1_100, 10_000)
        return [str(number) for number in self.random.sample(numbers, 2)]
