"""A store: a folder of journals, and the DuckDB file that they are gathered into."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb import DuckDBPyConnection

from ctxlab.errors import CtxlabError, InputError
from ctxlab.files.text import expanded
from ctxlab.store import schema
from ctxlab.store.ingest import behind, ingest

if TYPE_CHECKING:
    from ctxlab.store.journal import Journal

DEFAULT = Path("data/ctxlab")
LOCK_SECONDS = 0.5
_CONFIG: dict[str, Any] = {
    "allocator_bulk_deallocation_flush_threshold": "16MB",  # so that a query's memory goes back
    "autoinstall_known_extensions": False,
    "storage_compatibility_version": "v1.0.0",  # so that an older DuckDB opens the file
}
_BUSY = (duckdb.IOException, duckdb.ConnectionException, duckdb.ResourceInUseException)
"""Held by another process, held by this one with other settings, or on a full disk."""


class Store:
    def __init__(self, data: Path | str | None = None) -> None:
        self._named = data
        self.folder = expanded(data or os.environ.get("CTXLAB_DATA") or DEFAULT).resolve()
        self.database = self.folder / "results.duckdb"
        self.journals = self.folder / "journal"

    def command(self, words: str) -> str:
        """A command line to suggest, which finds this store again."""
        from shlex import quote

        elsewhere = self.folder != Store().folder
        return f"ctxlab {words}" + (f" --data {quote(str(self._named))}" if elsewhere else "")

    def create(self) -> None:
        try:
            ours = not self.folder.exists() or not any(self.folder.iterdir())
            self.journals.mkdir(parents=True, exist_ok=True)
            if ours:  # in a folder that holds anything else, it would hide the user's files
                (self.folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise InputError(
                f"Cannot keep a store in {self.folder}: {error.strerror}. Name another with --data."
            ) from None

    def journal(self) -> "Journal":
        from ctxlab.store.journal import Journal

        self.create()
        return Journal(self.journals)

    @property
    def exists(self) -> bool:
        return self.journals.is_dir() or self.database.is_file()

    @contextmanager
    def read(self) -> Iterator[DuckDBPyConnection]:
        """Everything recorded so far, whoever holds the database. Keep it only briefly."""
        if not self.exists:
            raise InputError(
                f"There is no store in {self.folder}. "
                "Run `ctxlab demo` or `ctxlab run EXPERIMENT` first, or name a store with --data."
            )
        with self._current() or self._gathered() or self._in_memory() as db:
            db.execute("SET enable_progress_bar = false")
            yield db

    @contextmanager
    def hold(self, wave_id: str) -> Iterator[None]:
        """Only one process runs a wave. The system lets go for one that is killed."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "locks" / f"{wave_id}.lock", thread_local=False)
        try:
            lock.acquire(timeout=LOCK_SECONDS)
        except Timeout:
            raise InputError(
                f"Another process is running wave {wave_id}. "
                f"Watch it with: {self.command(f'report {wave_id}')}"
            ) from None
        except OSError as error:
            raise CtxlabError(f"Cannot write to {self.folder}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def _current(self) -> DuckDBPyConnection | None:
        """The database, if it has nothing to catch up on."""
        if not self.database.exists() or not (db := self._connect(read_only=True)):
            return None
        if schema.is_current(db) and not behind(db, self.journals) and not self._abandoned(db):
            return db
        db.close()
        return None

    def _gathered(self) -> DuckDBPyConnection | None:
        for frugal in (True, False):  # one row can be too large for the first
            with suppress(OSError, duckdb.OperationalError, duckdb.FatalException):
                if not (db := self._connect(read_only=False, frugal=frugal)):
                    return None
                with db:
                    self._catch_up(db)
                return self._connect(read_only=True)
        return None

    def _in_memory(self) -> DuckDBPyConnection:
        """A private copy: of the database where it can be read, and of the journals beyond it."""
        db = duckdb.connect(config={"autoinstall_known_extensions": False})
        with suppress(*_BUSY):
            db.execute(f"ATTACH {schema.literal(str(self.database))} AS stored (READ_ONLY)")
            db.execute("COPY FROM DATABASE stored TO memory; DETACH stored")
        try:
            self._catch_up(db)
        except OSError as error:
            raise CtxlabError(f"Cannot read {self.folder}: {error.strerror}.") from None
        return db

    def _catch_up(self, db: DuckDBPyConnection) -> None:
        schema.migrate(db)
        ingest(db, self.journals)
        if abandoned := self._abandoned(db):
            ingest(db, self.journals)  # one may have ended properly a moment ago
        for wave_id in abandoned:
            db.execute(
                "INSERT INTO raw.statuses (wave_id, status, detail, written) "
                "SELECT wave_id, 'incomplete', 'Its process ended without warning.', "
                "max(written) + 1e-6 FROM raw.statuses WHERE wave_id = ? GROUP BY wave_id "
                "HAVING arg_max(status, written) IN ('waiting', 'running')",
                [wave_id],
            )

    def _abandoned(self, db: DuckDBPyConnection) -> list[str]:
        """Waves that are marked as under way, though no process holds them."""
        live = db.execute("SELECT wave_id FROM waves WHERE status IN ('waiting', 'running')")
        return [wave_id for (wave_id,) in live.fetchall() if not self._held(wave_id)]

    def _held(self, wave_id: str) -> bool:
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.folder / "locks" / f"{wave_id}.lock", timeout=0):
                return False
        except (Timeout, OSError):
            return True

    def _connect(self, *, read_only: bool, frugal: bool = False) -> DuckDBPyConnection | None:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                if frugal:
                    return _connect_frugally(self.database)
                return duckdb.connect(self.database, read_only=read_only, config=_CONFIG)
            except _BUSY as error:
                if "lock" not in str(error) or time.monotonic() > deadline:
                    return None
                time.sleep(0.05)


def _connect_frugally(database: Path) -> DuckDBPyConnection:
    """Left alone, DuckDB keeps all that it gathers in memory, and is no faster for it.

    It compresses a whole row group at once, and only ATTACH can make those smaller.
    """
    limits = {"memory_limit": "100MB", "threads": "1", "temp_directory": f"{database}.tmp"}
    db = duckdb.connect(config=_CONFIG | limits)
    try:
        path = schema.literal(str(database))
        db.execute(f"ATTACH {path} AS {database.stem} (ROW_GROUP_SIZE 8192); USE {database.stem}")
    except BaseException:
        db.close()
        raise
    return db
