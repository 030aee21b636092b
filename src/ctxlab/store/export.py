"""The views as Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from ctxlab.errors import InputError
from ctxlab.store.schema import View, literal, views

_WITH_CHILDREN = """
WITH RECURSIVE chosen AS (
    SELECT ? AS wave_id
    UNION SELECT w.wave_id FROM waves w JOIN chosen c ON w.parent_wave_id = c.wave_id
)
FROM chosen
"""


def export(db: DuckDBPyConnection, folder: Path, wave_id: str | None) -> Iterator[tuple[Path, int]]:
    """Each file as it is written, with its rows. A wave brings its child waves with it."""
    chosen = db.execute(_WITH_CHILDREN, [wave_id]).fetchall() if wave_id else []
    waves = ", ".join(literal(each) for (each,) in chosen)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for view in views():
            file = folder / f"{view.name}.parquet"
            query = f"FROM {view.name}" + (_only(view, waves) if waves else "")
            # An absolute path is never taken for a URL or a home folder.
            target = literal(str(file.absolute()))
            copied = db.execute(f"COPY ({query}) TO {target} (FORMAT parquet, COMPRESSION zstd)")
            yield file, copied.fetchall()[0][0]
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot write to {folder}: {cause}. Name another folder.") from None


def _only(view: View, waves: str) -> str:
    own = f" WHERE wave_id IN ({waves})"
    if "wave_id" in view.columns:
        return own
    if "bundle_digest" in view.columns:
        return f" WHERE bundle_digest IN (SELECT bundle_digest FROM raw.cells{own})"
    return " WHERE false"  # its rows belong to no wave
