"""What `rerun` and `--reuse` read back: a wave's plan, its unfinished cells, and valid calls."""

from typing import Any

from duckdb import DuckDBPyConnection

from ctxlab.core.cell import Cell
from ctxlab.errors import InputError
from ctxlab.experiment.plan import Plan
from ctxlab.readers.form import RequestForm
from ctxlab.store.waves import RERUN_TAKES, rows

_VALID_CALLS = "SELECT * EXCLUDE (request) FROM raw.calls WHERE delivered AND kind <> 'canary'"


def stored_plan(db: DuckDBPyConnection, wave_id: str) -> Plan:
    [(plan,)] = db.execute("SELECT plan FROM raw.waves WHERE wave_id = ?", [wave_id]).fetchall()
    if plan is None:
        raise InputError(f"Wave {wave_id} was not run from a plan, so it cannot be run again.")
    return Plan.model_validate_json(plan)


def due_cells(db: DuckDBPyConnection, wave_id: str) -> list[Cell]:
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
    )
    return [Cell(*row) for row in due.fetchall()]


def pinned_weights(db: DuckDBPyConnection, wave_id: str) -> dict[str, str]:
    query = (
        "SELECT reader, arg_min(model_digest, written) FROM raw.gates "
        "WHERE wave_id = ? AND passed AND model_digest IS NOT NULL GROUP BY reader"
    )
    return dict(db.execute(query, [wave_id]).fetchall())


def request_forms(db: DuckDBPyConnection, wave_id: str) -> dict[str, RequestForm]:
    query = (
        "SELECT reader, arg_min(form, written) FROM raw.gates "
        "WHERE wave_id = ? AND passed AND gate = 'marker' GROUP BY reader"
    )
    found = db.execute(query, [wave_id]).fetchall()
    return {reader: RequestForm.model_validate_json(form) for reader, form in found if form}


def has_begun(db: DuckDBPyConnection, wave_id: str) -> bool:
    return bool(rows(db, "FROM raw.statuses WHERE wave_id = ? AND status = 'running'", wave_id))


def unfinished_calls(db: DuckDBPyConnection, wave_id: str) -> list[dict[str, Any]]:
    cells = "SELECT cell_id FROM cells WHERE wave_id = $1 AND list_contains($2, status)"
    query = f"{_VALID_CALLS} AND wave_id = $1 AND cell_id IN ({cells})"
    return rows(db, query, wave_id, list(RERUN_TAKES))


def ungraded_replies(db: DuckDBPyConnection, wave_id: str) -> list[tuple[Any, ...]]:
    query = (
        "SELECT cell_id, reply, facts, proof, reused FROM cells "
        "WHERE wave_id = ? AND status = 'error' AND reply IS NOT NULL"
    )
    return db.execute(query, [wave_id]).fetchall()


def readers_by_wave(db: DuckDBPyConnection) -> list[tuple[str, str, str | None]]:
    query = "SELECT wave_id, plan -> 'readers', plan ->> 'judge' FROM raw.waves WHERE plan NOTNULL"
    return db.execute(query).fetchall()


def valid_calls_newest_first(db: DuckDBPyConnection, bundles: list[str]) -> list[dict[str, Any]]:
    carried = "bundle_digest IS NULL OR bundle_digest IN (SELECT unnest($1))"
    query = f"{_VALID_CALLS} AND reused_from IS NULL AND ({carried}) ORDER BY written DESC"
    return rows(db, query, bundles)
