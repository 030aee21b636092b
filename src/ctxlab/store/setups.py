"""Reads what waves were run with, so that they can be told apart."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from ctxlab.analysis.changes import Setup
from ctxlab.core.check import JUDGE
from ctxlab.core.design import Design
from ctxlab.records import sha256

_CHOSEN = "wave_id IN (SELECT unnest($1))"
_TASKS = f"""
SELECT wave_id, task, if(prompt IS NULL, NULL, hash(prompt, expected, harmful)),
    if(prompt IS NULL, NULL, hash(columns))
FROM raw.tasks WHERE {_CHOSEN}
"""
_CONTEXTS = f"""
SELECT DISTINCT wave_id, condition, task, hash(render_digest, treatment)
FROM raw.cells WHERE {_CHOSEN} AND render_digest IS NOT NULL
"""
_WEIGHTS = f"""
SELECT wave_id, reader, arg_min(model_digest, written)
FROM raw.gates WHERE {_CHOSEN} AND passed AND model_digest IS NOT NULL GROUP BY ALL
"""
_WAVES = f"""
SELECT wave_id, design, settings, plan -> 'readers', plan -> 'graders', plan -> 'judge'
FROM raw.waves WHERE {_CHOSEN}
"""


def setups_of(db: DuckDBPyConnection, wave_ids: Sequence[str]) -> dict[str, Setup]:
    def fetch(query: str) -> list[tuple[Any, ...]]:
        return db.execute(query, [list(wave_ids)]).fetchall()

    tasks, columns, contexts, weights = (defaultdict[str, dict[str, Any]](dict) for _ in range(4))
    for wave, task, content, own in fetch(_TASKS):
        tasks[wave][task], columns[wave][task] = content, own
    for wave, condition, task, digest in fetch(_CONTEXTS):
        contexts[wave].setdefault(condition, {})[task] = digest
    for wave, reader, digest in fetch(_WEIGHTS):
        weights[wave][reader] = digest
    found = {}
    for wave, stored, *texts in fetch(_WAVES):
        design = Design.model_validate_json(stored)
        settings, readers, graders, judge = (json.loads(text or "{}") for text in texts)
        if judge:
            graders |= {"judge's model": judge["use"], "judge's weights": weights[wave].get(JUDGE)}
            graders |= {f"judge's {key}": it for key, it in judge.get("options", {}).items()}
        for check in design.checks:
            form = check.model_dump_json(exclude={"by_task", "rule"})
            graders[f"check {check.name}"] = f"{check.grader} {sha256(form)[:8]}"
        found[wave] = Setup(
            tasks=tasks[wave],
            columns=columns[wave],
            contexts=contexts[wave],
            readers=readers,
            weights=weights[wave],
            graders=graders,
            settings=settings,
            repeats=design.repeats,
        )
    return found
