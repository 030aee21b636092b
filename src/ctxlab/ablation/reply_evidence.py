"""The levels of evidence that replies alone can give an item. None shows cause."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import pandas as pd

from ctxlab.ablation.findings import Evidence
from ctxlab.ablation.subject import Subject
from ctxlab.bundles.bundle import Part

_WORD = re.compile(r"[^\W_]+")
_RUN = 4


def evidence_in_replies(subject: Subject, cells: pd.DataFrame) -> dict[str, Evidence]:
    """`cells` are the first wave's. Words that the reader had without the bundle cite nothing."""
    own = (cells["condition"] == subject.condition).to_numpy(bool)
    unaided = cells[~own].fillna({"reply": ""}).groupby("task")["reply"].agg(" ".join)
    rows: list[dict[Any, Any]] = cells[own].dropna(subset="reply").to_dict("records")
    unique_phrases = cache(_unique_phrases)
    levels: dict[str, Evidence] = dict.fromkeys(subject.items, "present")
    for row in rows:
        task = subject.tasks[row["task"]]
        parts = tuple(part for part in subject.editors[task.id].parts if part.id)
        known = f"{subject.plan.settings.instructions} {task.prompt} {unaided.get(task.id, '')}"
        owners = unique_phrases(parts)
        for phrase in (set(_phrases(row["reply"])) - set(_phrases(known))) & owners.keys():
            if levels[owners[phrase]] == "present":
                levels[owners[phrase]] = "mentioned"
        harmed = pd.notna(row["harmful"]) and row["harmful"]
        given = task.harmful if harmed else task.expected if row["score"] == 1 else ""
        if answer := _spaced(given.rpartition("=")[2]).strip():
            holders = [part.id for part in parts if f" {answer} " in _spaced(part.text)]
            if len(holders) == 1:
                levels[holders[0]] = "consistent"
    return levels


@cache
def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _phrases(text: str) -> Iterator[str]:
    """Runs of words, and single words such as numbers that are as unlikely to recur by chance."""
    words = _WORD.findall(text.casefold())
    yield from (" ".join(words[at : at + _RUN]) for at in range(len(words) - _RUN + 1))
    yield from (word for word in words if len(word) > 2 and any(map(str.isdigit, word)))


def _unique_phrases(parts: tuple[Part, ...]) -> Mapping[str, str]:
    """Each phrase that only one item holds, with that item."""
    held = [(phrase, part.id) for part in parts for phrase in set(_phrases(part.text))]
    holders = Counter(phrase for phrase, _ in held)
    return {phrase: item for phrase, item in held if holders[phrase] == 1}
