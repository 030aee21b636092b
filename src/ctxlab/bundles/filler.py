"""Seeded prose that bears on no task, for placebos and padding."""

import random
import re
from collections.abc import Callable, Iterator

_SUBJECTS = (
    "the orchard", "a narrow path", "the old harbour", "morning fog", "the lower meadow",
    "a stone bridge", "the river bank", "evening light", "the village square", "a row of poplars",
    "the mill pond", "a gravel lane", "the north slope", "late snow", "the kitchen garden",
)  # fmt: skip
_VERBS = (
    "lies beside", "looks toward", "fades behind", "curves around", "rests above", "shelters",
    "borders", "stretches past", "drifts across", "rises beyond",
)  # fmt: skip
_ENDINGS = (
    "in early spring", "after the rain", "for most of the year", "when the wind is calm",
    "on clear days", "before the harvest", "through the winter", "as the tide turns",
)  # fmt: skip
_MARKS = re.compile(r"[ \t]*(?:(?:#{1,6}|[-*+>]|\d{1,3}[.)])[ \t]+)?")


def sentences(seed: int | str) -> Iterator[str]:
    rng = random.Random(f"filler {seed}")
    while True:
        subject, other = rng.sample(_SUBJECTS, 2)
        yield f"{subject.capitalize()} {rng.choice(_VERBS)} {other} {rng.choice(_ENDINGS)}."


def same_shape(text: str, count: Callable[[str], int], seed: int | str) -> str:
    """Keep the lines, headings and list marks of `text`, and about its tokens; replace the rest."""
    words = (word for sentence in sentences(seed) for word in sentence.split())
    lines, owed = [], 0
    for line in text.splitlines(keepends=True):
        content = line.rstrip()
        body = _MARKS.sub("", content, count=1)
        marks, ending = content[: len(content) - len(body)], line[len(content) :]
        chosen: list[str] = []
        if body:
            owed += count(body)
            while owed > 0 or not chosen:
                chosen.append(next(words))
                owed -= count(f" {chosen[-1]}" if len(chosen) > 1 else chosen[-1])
        lines.append(marks + " ".join(chosen) + ending)
    return "".join(lines)
