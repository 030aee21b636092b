"""A wave's cells: written to the store when its plan is frozen, and read back for a re-run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from ctxlab.core.cell import Cell
from ctxlab.experiment.order import slots
from ctxlab.experiment.plan import Plan
from ctxlab.readers.form import RequestForm
from ctxlab.store import resume
from ctxlab.store.journal import Journal, Row
from ctxlab.store.waves import Wave


@dataclass
class Work:
    """What a run has to do. With no wave, that is only the gates."""

    plan: Plan
    plan_digest: str
    """As it was when the wave began: a later version may add keys to the plan."""
    wave_id: str | None = None
    cells: list[Cell] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    """Each reader's weights digest, from the wave's first gate."""
    forms: dict[str, RequestForm] = field(default_factory=dict)
    """The form of each reader's requests, from the wave's first canary."""
    begun: bool = False
    """Whether an earlier run got past the gates."""
    flow_run_id: str | None = None


def begin_wave(journal: Journal, plan: Plan, wave_id: str, parent: str | None = None) -> Work:
    """The wave's own row comes last: until it is written, no view shows the others."""
    cells, digest = list(_cells(plan, wave_id)), plan.digest
    journal.extend("bundles", _bundle_rows(plan))
    journal.extend("tasks", _task_rows(plan, wave_id))
    journal.extend("cells", _cell_rows(plan, wave_id, cells))
    wave = {
        "wave_id": wave_id,
        "parent_wave_id": parent,
        "name": plan.settings.name,
        "plan_digest": digest,
        "design": plan.design.model_dump_json(),
        "settings": plan.settings.model_dump_json(),
        "plan": plan.model_dump_json(),
    }
    journal.append("waves", wave)
    journal.flush()
    due = [cell for cell in cells if cell.task in plan.conditions[cell.condition].bundles]
    return Work(plan, digest, wave_id, due)


def resume_wave(db: DuckDBPyConnection, wave: Wave) -> Work:
    return Work(
        plan=resume.stored_plan(db, wave.id),
        plan_digest=wave.plan_digest or "",
        wave_id=wave.id,
        cells=resume.due_cells(db, wave.id),
        pins=resume.pinned_weights(db, wave.id),
        forms=resume.request_forms(db, wave.id),
        begun=resume.has_begun(db, wave.id),
    )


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
        texts = {"prompt": task.full_prompt, "expected": several or task.expected}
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
