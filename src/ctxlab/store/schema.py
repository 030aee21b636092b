"""The database's format, its migrations, and the views over it."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from duckdb import DuckDBPyConnection

from ctxlab.errors import InputError

HERE = Path(__file__).parent
MIGRATIONS = (HERE / "tables.sql", HERE / "format-2.sql")
"""Applied in order, each once. A released one is never edited."""
FORMAT_VERSION = len(MIGRATIONS)


@dataclass(frozen=True)
class View:
    """A file in views/. Its first line describes it, and a comment follows each column."""

    name: str
    query: str

    @property
    def description(self) -> str:
        return self.query.partition("\n")[0].removeprefix("-- ")

    @property
    def columns(self) -> dict[str, str]:
        lines = (line.partition(" -- ") for line in self.query.partition("\nFROM ")[0].split("\n"))
        return {re.findall(r"\w+", code)[-1]: text for code, _, text in lines if text}


@cache
def views() -> tuple[View, ...]:
    files = sorted((HERE / "views").glob("*.sql"))
    return tuple(View(file.stem, file.read_text(encoding="utf-8")) for file in files)


def is_current(db: DuckDBPyConnection) -> bool:
    return _format(db) == (FORMAT_VERSION, _views_digest())


def migrate(db: DuckDBPyConnection) -> None:
    """Apply the migrations that are due, and recreate the views if their text has changed."""
    if is_current(db):
        return
    version, _ = _format(db)
    db.begin()
    for migration in MIGRATIONS[version:]:
        db.execute(migration.read_text(encoding="utf-8"))
    for view in views():
        db.execute(f"CREATE OR REPLACE VIEW {view.name} AS\n{view.query}")
        db.execute(f"COMMENT ON VIEW {view.name} IS {literal(view.description)}")
        for column, text in view.columns.items():
            db.execute(f'COMMENT ON COLUMN {view.name}."{column}" IS {literal(text)}')
    db.execute("DELETE FROM raw.format")
    db.execute(f"INSERT INTO raw.format VALUES ({FORMAT_VERSION}, '{_views_digest()}')")
    db.commit()


def literal(text: str) -> str:
    """Quote text as an SQL string, for places where a parameter is not allowed."""
    return "'" + text.replace("'", "''") + "'"


def _format(db: DuckDBPyConnection) -> tuple[int, str]:
    exists = "FROM duckdb_tables() WHERE schema_name = 'raw' AND table_name = 'format'"
    if not db.execute(exists).fetchall():
        return 0, ""
    version, digest = db.execute("SELECT version, views FROM raw.format").fetchall()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f"This store has format {version}, and this ctxlab reads up to {FORMAT_VERSION}. "
            "Upgrade ctxlab."
        )
    return version, digest


@cache
def _views_digest() -> str:
    return hashlib.sha256("".join(view.query for view in views()).encode()).hexdigest()
