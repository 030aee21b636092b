"""From the journals into DuckDB: whole lines, committed together with the offset they end at."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from ctxlab.progress import say
from ctxlab.store.schema import literal

CHUNK_BYTES = 8 << 20
_PREFIX = len(b'{"table":"')


def behind(db: DuckDBPyConnection, folder: Path) -> dict[Path, int]:
    """The journals that have grown, each with the offset to go on from."""
    done = dict(db.execute("SELECT name, max(ingested) FROM raw.journals GROUP BY 1").fetchall())
    offsets = {path: done.get(path.name, 0) for path in sorted(folder.glob("*.jsonl"))}
    return {path: offset for path, offset in offsets.items() if path.stat().st_size > offset}


def ingest(db: DuckDBPyConnection, folder: Path) -> None:
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for table, name, kind in db.execute(
        "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE schema_name = 'raw' "
        "AND database_name = current_database() AND table_name NOT IN ('format', 'journals') "
        "ORDER BY column_index"
    ).fetchall():
        columns[table][name] = kind
    for path, offset in behind(db, folder).items():
        for lines in _chunks(path, offset):
            offset += sum(map(len, lines))
            try:
                _commit(db, dict(columns), lines, path.name, offset)
            except (KeyError, duckdb.InvalidInputException):
                sound = [line for line in lines if _is_sound(line, columns)]
                say(f"{path}: left out {len(lines) - len(sound)} damaged line(s).")
                _commit(db, columns, sound, path.name, offset)


def _chunks(path: Path, offset: int) -> Iterator[list[bytes]]:
    """Stops at the size that the file had, since a running wave keeps adding to it."""
    with path.open("rb") as file:
        end = file.seek(0, 2)
        file.seek(offset)
        while file.tell() < end and (lines := file.readlines(CHUNK_BYTES)):
            if not lines[-1].endswith(b"\n"):
                if lines[:-1]:
                    yield lines[:-1]
                return
            yield lines


def _commit(
    db: DuckDBPyConnection,
    columns: dict[str, dict[str, str]],
    lines: list[bytes],
    journal: str,
    offset: int,
) -> None:
    by_table = defaultdict(list)
    for line in lines:
        by_table[_table(line)].append(line)
    db.begin()
    try:
        with tempfile.TemporaryDirectory(prefix="ctxlab-") as scratch:
            file = Path(scratch) / "rows.jsonl"
            for table, rows in by_table.items():
                kinds = ", ".join(f"'{name}': '{kind}'" for name, kind in columns[table].items())
                with file.open("wb") as out:
                    out.writelines(rows)
                db.execute(
                    f"INSERT INTO raw.{table} FROM read_json({literal(str(file))}, "
                    f"format = 'newline_delimited', columns = {{{kinds}}}, "
                    f"maximum_object_size = {max(1 << 20, *map(len, rows)) + 1})"
                )
        db.execute(f"INSERT INTO raw.journals VALUES ({literal(journal)}, {offset})")
    except BaseException:
        db.rollback()
        raise
    db.commit()


def _table(line: bytes) -> str:
    return line[_PREFIX : line.find(b'"', _PREFIX)].decode(errors="replace")


def _is_sound(line: bytes, columns: dict[str, dict[str, str]]) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return _table(line) in columns
