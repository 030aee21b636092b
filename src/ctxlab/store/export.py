"""Writes the views as Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection
from pyarrow.parquet import ParquetWriter

from ctxlab.errors import InputError
from ctxlab.store.schema import View, literal, views

_WITH_CHILDREN = """
WITH RECURSIVE chosen AS (
    SELECT ? AS wave_id
    UNION SELECT w.wave_id FROM waves w JOIN chosen c ON w.parent_wave_id = c.wave_id
)
FROM chosen
"""
_BATCHES = """
SELECT min(recorded_at), max(recorded_at) FROM (
    SELECT make_timestamp((written * 1e6)::BIGINT) AS recorded_at,
        sum(500 + coalesce(strlen(request), 0) + coalesce(text_length, 0))
            OVER (ORDER BY recorded_at) // 16_000_000 AS batch
    FROM raw.calls
) GROUP BY batch ORDER BY batch
"""


def export(db: DuckDBPyConnection, folder: Path, wave_id: str | None) -> Iterator[tuple[Path, int]]:
    """Write each view, and yield its file and row count. A wave includes its child waves."""
    chosen = db.execute(_WITH_CHILDREN, [wave_id]).fetchall() if wave_id else []
    waves = ", ".join(literal(each) for (each,) in chosen)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for view in views():
            file = folder / f"{view.name}.parquet"
            query = f"FROM {view.name} WHERE {_filter(view, waves)}"
            if view.name == "calls":
                yield file, _write_calls(db, query, file)
                continue
            # An absolute path is never taken for a URL or a home folder.
            target = literal(str(file.absolute()))
            copied = db.execute(f"COPY ({query}) TO {target} (FORMAT parquet, COMPRESSION zstd)")
            yield file, copied.fetchall()[0][0]
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot write to {folder}: {cause}. Name another folder.") from None


def _write_calls(db: DuckDBPyConnection, query: str, file: Path) -> int:
    """Write a few requests at a time. COPY would hold 2,048 in memory, however long they are."""
    count, schema = 0, db.sql(f"{query} LIMIT 0").to_arrow_table().schema
    with file.open("wb") as out, ParquetWriter(out, schema, compression="zstd") as writer:
        for first, last in db.execute(_BATCHES).fetchall():
            some = db.sql(f"{query} AND recorded_at BETWEEN '{first}' AND '{last}'")
            batch = some.to_arrow_table()
            if batch.num_rows:
                writer.write_table(batch)
                count += batch.num_rows
    return count


def _filter(view: View, waves: str) -> str:
    if not waves:
        return "true"
    own = f"wave_id IN ({waves})"
    if "wave_id" in view.columns:
        return own
    if "bundle_digest" in view.columns:
        return f"bundle_digest IN (SELECT bundle_digest FROM raw.cells WHERE {own})"
    return "false"  # its rows belong to no wave
