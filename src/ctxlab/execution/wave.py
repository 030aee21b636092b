"""A wave's cells: written to the store when its plan is frozen, and read back for a re-run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from ctxlab.core.cell import Cell
from ctxlab.errors import InputError
from ctxlab.experiment.order import slots
from ctxlab.experiment.plan import Plan
from ctxlab.readers.form import RequestForm
from ctxlab.store.journal import Journal, Row
from ctxlab.store.waves import RERUN_TAKES

SMALLEST_BATCH = 200
MOST_BATCHES = 40


@dataclass
class Work:
    """What a run has to do. With no wave, that is only the gates."""

    plan: Plan
    wave_id: str | None = None
    cells: list[Cell] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    """Each reader's weights digest, from the wave's first gate."""
    forms: dict[str, RequestForm] = field(default_factory=dict)
    """The form of each reader's requests, from the wave's first canary."""
    begun: bool = False
    """Whether an earlier run got past the gates."""


def batches(cells: list[Cell], total: int) -> list[list[Cell]]:
    """`total` is the whole run's count, which decides the size."""
    size = max(SMALLEST_BATCH, -(-total // MOST_BATCHES))
    return [cells[start : start + size] for start in range(0, len(cells), size)]


def begin_wave(journal: Journal, plan: Plan, wave_id: str, parent: str | None = None) -> Work:
    """The wave's own row comes last: until it is written, no view shows the others."""
    cells = list(_cells(plan, wave_id))
    journal.extend("bundles", _bundle_rows(plan))
    journal.extend("tasks", _task_rows(plan, wave_id))
    journal.extend("cells", _cell_rows(plan, wave_id, cells))
    wave = {
        "wave_id": wave_id,
        "parent_wave_id": parent,
        "name": plan.settings.name,
        "plan_digest": plan.digest,
        "design": plan.design.model_dump_json(),
        "settings": plan.settings.model_dump_json(),
        "plan": plan.model_dump_json(),
    }
    journal.append("waves", wave)
    journal.flush()
    due = [cell for cell in cells if cell.task in plan.conditions[cell.condition].bundles]
    return Work(plan, wave_id, due)


def resume_wave(db: DuckDBPyConnection, wave_id: str) -> Work:
    due = db.execute(
        """
        SELECT cell_id, reader, block, task, condition, repeat,
            greatest(coalesce(c.attempt, 0), coalesce(k.attempt, 0)) + 1
        FROM cells c LEFT JOIN (
            SELECT cell_id, max(attempt) AS attempt FROM raw.calls WHERE wave_id = $1 GROUP BY 1
        ) k USING (cell_id)
        WHERE wave_id = $1 AND list_contains($2, status) ORDER BY position
        """,
        [wave_id, list(RERUN_TAKES)],
    ).fetchall()
    pins = db.execute(
        "SELECT reader, arg_min(model_digest, written) FROM raw.gates "
        "WHERE wave_id = ? AND passed AND model_digest IS NOT NULL GROUP BY reader",
        [wave_id],
    ).fetchall()
    forms = db.execute(
        "SELECT reader, arg_min(form, written) FROM raw.gates "
        "WHERE wave_id = ? AND passed AND gate = 'marker' GROUP BY reader",
        [wave_id],
    ).fetchall()
    begun = db.execute("FROM raw.statuses WHERE wave_id = ? AND status = 'running'", [wave_id])
    return Work(
        begun=bool(begun.fetchall()),
        plan=stored_plan(db, wave_id),
        wave_id=wave_id,
        cells=[Cell(*row) for row in due],
        pins=dict(pins),
        forms={name: RequestForm.model_validate_json(form) for name, form in forms if form},
    )


def stored_plan(db: DuckDBPyConnection, wave_id: str) -> Plan:
    plan = db.execute("SELECT plan FROM raw.waves WHERE wave_id = ?", [wave_id]).fetchall()[0][0]
    if plan is None:
        raise InputError(f"Wave {wave_id} was not run from a plan, so it cannot be run again.")
    return Plan.model_validate_json(plan)


def _cells(plan: Plan, wave_id: str) -> Iterator[Cell]:
    """Reader by reader, since a server that swaps models between calls is slow."""
    every = ((reader, slot) for reader in plan.readers for slot in slots(plan.blocks, plan.design))
    for position, (reader, (block, task, condition, repeat)) in enumerate(every):
        yield Cell(f"{wave_id}.{position}", reader, block, plan.tasks[task].id, condition, repeat)


def _bundle_rows(plan: Plan) -> Iterator[Row]:
    for digest, bundle in plan.bundles.items():
        yield {
            "bundle_digest": digest,
            "render_digest": bundle.render_digest,
            "text": bundle.render,
            "tokens": plan.tokens[digest],
            "tokenizer": plan.tokenizer,
        }


def _task_rows(plan: Plan, wave_id: str) -> Iterator[Row]:
    plain = ("harmful", "grader", "control", "columns")
    for task in plan.tasks:
        names = {"wave_id": wave_id, "task": task.id, "family": task.family or None}
        several = task.alternatives and json.dumps(task.answers, ensure_ascii=False)
        texts = {"prompt": task.transcript, "expected": several or task.expected}
        yield names | texts | {name: getattr(task, name) for name in plain}


def _cell_rows(plan: Plan, wave_id: str, cells: list[Cell]) -> Iterator[Row]:
    labels = {name: condition.treatment.label for name, condition in plan.conditions.items()}
    for position, cell in enumerate(cells):
        condition = plan.conditions[cell.condition]
        digest = condition.bundles.get(cell.task)
        yield {
            "wave_id": wave_id,
            "cell_id": cell.id,
            "position": position,
            "block": cell.block,
            "task": cell.task,
            "condition": cell.condition,
            "reader": cell.reader,
            "repeat": cell.repeat,
            "bundle_digest": digest,
            "render_digest": digest and plan.bundles[digest].render_digest,
            "treatment": labels[cell.condition] or None,
            "refusal": condition.refusals.get(cell.task),
            "construction": condition.construction.get(cell.task),
        }
