"""What differs between two waves, besides their scores."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ctxlab.records import Frozen

Subject = Literal["model", "weights", "decoding", "tasks", "graders", "contexts", "settings"]

_SENT = ("instructions", "placement", "envelope", "messages", "tools", "rubric")
_DIGEST_SHOWN = 40


@dataclass(frozen=True)
class Setup:
    """What a wave was run with. An import knows only its tasks' ids."""

    tasks: Mapping[str, int | None]
    """A hash of each task's prompt and truth."""
    columns: Mapping[str, int | None]
    contexts: Mapping[str, Mapping[str, int | None]]
    """For each condition and task, a hash of its bundle and parameters."""
    readers: Mapping[str, Mapping[str, Any]]
    weights: Mapping[str, str]
    graders: Mapping[str, Any]
    """The version of each grader, the form of each check, and the judge's model and options."""
    settings: Mapping[str, Any]
    repeats: int


class WaveChange(Frozen):
    what: Subject
    detail: str


def same_tasks(before: Setup, after: Setup) -> set[str]:
    """Return the ids that both waves have, with the same prompt and truth as far as is known."""
    return (before.tasks.keys() & after.tasks.keys()) - _differing(before.tasks, after.tasks)


def changes(before: Setup, after: Setup, readers: Mapping[str, str]) -> list[WaveChange]:
    """`readers` maps each reader of the later wave to its name in the earlier."""
    found = [it for new, old in readers.items() for it in _reader(before, after, old, new)]
    same = same_tasks(before, after)
    counts = {
        "added": len(after.tasks.keys() - before.tasks.keys()),
        "removed": len(before.tasks.keys() - after.tasks.keys()),
        "with another prompt or answer": len(_differing(before.tasks, after.tasks)),
        "with other columns": len(same & _differing(before.columns, after.columns)),
    }
    found.append(("tasks", ", ".join(f"{n:,} {how}" for how, n in counts.items() if n)))
    if before.graders and after.graders:
        found.append(("graders", _values(before.graders, after.graders)))
    for name, own in after.contexts.items():
        if edited := len(same & _differing(before.contexts.get(name, {}), own)):
            found.append(("contexts", f"{name}, on {edited:,} of {len(same):,} tasks"))
    known = before.settings and after.settings
    keys = [k for k in _SENT if (before.settings.get(k) or None) != (after.settings.get(k) or None)]
    keys = (keys if known else []) + ["repeats"] * (before.repeats != after.repeats)
    found.append(("settings", ", ".join(keys)))
    return [WaveChange(what=what, detail=detail) for what, detail in found if detail]


def _reader(before: Setup, after: Setup, old: str, new: str) -> Iterator[tuple[Subject, str]]:
    if old in before.readers and new in after.readers:
        was, now = before.readers[old], after.readers[new]
        if model := _values(*({k: it.get(k) for k in ("use", "url")} for it in (was, now))):
            yield "model", f"reader {new}, {model}"
        if decoding := _values(was.get("options", {}), now.get("options", {})):
            yield "decoding", f"reader {new}, {decoding}"
    digests = before.weights.get(old), after.weights.get(new)
    if all(digests) and digests[0] != digests[1]:
        yield "weights", f"reader {new}, {' → '.join(map(_short, digests))}"


def _differing(before: Mapping[str, int | None], after: Mapping[str, int | None]) -> set[str]:
    return {k for k, v in after.items() if v is not None and before.get(k) not in (None, v)}


def _values(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    keys = (key for key in {**before, **after} if before.get(key) != after.get(key))
    return ", ".join(f"{key} {_short(before.get(key))} → {_short(after.get(key))}" for key in keys)


def _short(value: object) -> str:
    text = "none" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text[:_DIGEST_SHOWN] + "…" * (len(text) > _DIGEST_SHOWN)
