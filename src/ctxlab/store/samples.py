"""The samples of a wave's tasks that people label, kept as notes.

A sample is the first so many independent tasks of one random order, which is frozen at the first.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ctxlab.store.journal import Journal, Row

Order = list[list[str]]
"""Each independent task: one task's id, or those of a family."""

_LATEST = """
SELECT content FROM raw.notes WHERE wave_id = ? AND topic = ?
QUALIFY row_number() OVER (PARTITION BY content ->> 'number' ORDER BY written DESC) = 1
ORDER BY (content ->> 'number')::INTEGER
"""
_WAITING = """
SELECT count(*) FROM cells ANTI JOIN labels USING (wave_id, cell_id)
WHERE wave_id = ? AND score IS NOT NULL AND task IN (SELECT unnest(?::VARCHAR[]))
"""
_UNITS = """
SELECT list(task ORDER BY task) FROM raw.tasks
SEMI JOIN (FROM cells WHERE status <> 'skipped') USING (wave_id, task)
WHERE wave_id = ? AND NOT control
GROUP BY nullif(family, ''), if(family <> '', NULL, task)
"""


@dataclass(frozen=True)
class Sample:
    number: int
    """Counts from 1, and fixes the sample's share of the error rate."""
    size: int
    """In independent tasks."""
    tasks: Sequence[str]
    labels_before: int
    """How many labels the wave had when it was drawn."""
    imported: bool = False
    waiting: int = 0
    """Its scored replies that have no label. It counts only when there are none."""

    def note(self, wave_id: str) -> Row:
        content = {name: value for name, value in vars(self).items() if name != "waiting"}
        return {"wave_id": wave_id, "topic": "sample", "content": content}


def label_note(
    wave_id: str,
    cell_id: str,
    label: float,
    reviewer: str | None = None,
    seconds: float | None = None,
) -> Row:
    content = {"cell_id": cell_id, "label": label, "reviewer": reviewer, "seconds": seconds}
    return {"wave_id": wave_id, "topic": "label", "content": content}


def samples_of(db: DuckDBPyConnection, wave_id: str) -> list[Sample]:
    found = []
    for (content,) in db.execute(_LATEST, [wave_id, "sample"]).fetchall():
        fields = json.loads(content)
        tasks = [] if fields["imported"] else fields["tasks"]
        [(waiting,)] = db.execute(_WAITING, [wave_id, tasks]).fetchall()
        found.append(Sample(**fields, waiting=waiting))
    return found


def counted_sample(samples: Sequence[Sample]) -> Sample | None:
    """Return the latest finished one."""
    return next((each for each in reversed(samples) if not each.waiting), None)


def label_count(db: DuckDBPyConnection, wave_id: str) -> int:
    query = "SELECT count(*) FROM raw.notes WHERE wave_id = ? AND topic = 'label'"
    return int(db.execute(query, [wave_id]).fetchall()[0][0])


def frozen_order(db: DuckDBPyConnection, journal: Journal, wave_id: str, seed: int) -> Order:
    """Return the wave's order, and record it if it is new."""
    if stored := db.execute(_LATEST, [wave_id, "sample_order"]).fetchall():
        return list(json.loads(stored[0][0])["order"])

    def place(tasks: list[str]) -> bytes:
        return hashlib.sha256(f"sample {seed} {tasks[0]}".encode()).digest()

    order = sorted((tasks for (tasks,) in db.execute(_UNITS, [wave_id]).fetchall()), key=place)
    content = {"order": order}
    journal.append("notes", {"wave_id": wave_id, "topic": "sample_order", "content": content})
    return order
