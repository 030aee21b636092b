"""Finding a wave in a store, and reading what is known of it."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from ctxlab.errors import InputError, suggest

RERUN_TAKES = ("error", "undelivered", "pending")


@dataclass(frozen=True)
class Wave:
    id: str
    name: str
    status: str
    detail: str | None
    plan_digest: str | None
    cells: dict[str, int]
    """How many have each status."""

    @property
    def due(self) -> int:
        """Cells that `rerun` would take."""
        return sum(self.cells.get(status, 0) for status in RERUN_TAKES)


def find_wave(db: DuckDBPyConnection, wanted: str | None) -> Wave:
    """By its id, else the latest of that name; with neither, the latest that stands by itself."""
    known = rows(
        db,
        "SELECT wave_id AS id, name, status, detail, plan_digest, parent_wave_id FROM waves "
        "ORDER BY parent_wave_id IS NOT NULL, started_at DESC",
    )
    if not known:
        raise InputError("This store has no wave yet. Run: ctxlab run EXPERIMENT")
    matches = [w for w in known if w["id"] == wanted] or [
        w for w in known if wanted in (None, w["name"])
    ]
    if not matches:
        hint = suggest(wanted or "", dict.fromkeys(w[key] for w in known for key in ("id", "name")))
        raise InputError(f'There is no wave "{wanted}". {hint} To list them, run: ctxlab waves')
    found = {key: value for key, value in matches[0].items() if key != "parent_wave_id"}
    counts = "SELECT status, count(*) FROM cells WHERE wave_id = ? GROUP BY status ORDER BY status"
    return Wave(**found, cells=dict(db.execute(counts, [found["id"]]).fetchall()))


def rows(db: DuckDBPyConnection, query: str, *parameters: object) -> list[dict[str, Any]]:
    result = db.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def new_wave_id() -> str:
    return f"{time.strftime('%Y%m%d')}-{secrets.token_hex(3)}"
