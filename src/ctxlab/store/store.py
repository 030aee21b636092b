"""A store: a folder of journals, and the DuckDB file that they are loaded into."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shlex import quote

import duckdb
from duckdb import DuckDBPyConnection
from filelock import FileLock, Timeout

from ctxlab.errors import CtxlabError, InputError
from ctxlab.files.text import expanded
from ctxlab.progress import say
from ctxlab.store import connections, schema
from ctxlab.store.connections import LOCK_SECONDS, LOCKED, LOW_MEMORY, UNAVAILABLE, is_damage
from ctxlab.store.ingest import ingest, unread_journals
from ctxlab.store.journal import Journal

DEFAULT = Path("data/ctxlab")


class Store:
    def __init__(self, data: Path | str | None = None) -> None:
        self._named, self._created = data, False
        self.folder = expanded(data or os.environ.get("CTXLAB_DATA") or DEFAULT).resolve()
        self.database = self.folder / "results.duckdb"
        self.journals = self.folder / "journal"

    def command(self, words: str) -> str:
        """Return a command line to suggest, with `--data` if this store needs it."""
        elsewhere = self.folder != Store().folder
        return f"ctxlab {words}" + (f" --data {quote(str(self._named))}" if elsewhere else "")

    def create(self) -> None:
        try:
            ours = not self.folder.exists() or not any(self.folder.iterdir())
            self.journals.mkdir(parents=True, exist_ok=True)
            if ours:  # in a folder that holds anything else, it would hide the user's files
                (self.folder / ".gitignore").write_text("*\n")
            self._created = True
        except OSError as error:
            raise InputError(
                f"Cannot keep a store in {self.folder}: {error.strerror}. Name another with --data."
            ) from None

    def journal(self) -> Journal:
        self.create()
        return Journal(self.journals)

    @property
    def exists(self) -> bool:
        return self.journals.is_dir() or self.database.is_file()

    @contextmanager
    def read(self) -> Iterator[DuckDBPyConnection]:
        """Connect to all that is recorded so far. Close it soon: it keeps writers out."""
        if self._created and not self.exists:
            raise CtxlabError(f"The store in {self.folder} is gone, with all that it had recorded.")
        if not self.exists:
            raise InputError(
                f"There is no store in {self.folder}. "
                "Run `ctxlab demo` or `ctxlab run EXPERIMENT` first, or name a store with --data."
            )
        try:
            with self._open() as db:
                # In a notebook without ipywidgets the bar is off, and DuckDB refuses the setting.
                with suppress(duckdb.InvalidInputException):
                    db.execute("SET enable_progress_bar = false")
                yield db
        except (duckdb.Error, RuntimeError) as error:
            if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            if is_damage(error):  # in a block that only this query read
                raise CtxlabError(f"{self._set_aside()} Run the command again.") from None
            raise

    @contextmanager
    def hold(self, wave_id: str) -> Iterator[None]:
        """Lock a wave, so that only one process runs it. A killed process releases the lock."""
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

    def _open(self) -> DuckDBPyConnection:
        try:
            return self._up_to_date() or self._updated() or self.in_memory()
        except duckdb.Error as error:
            if not is_damage(error):
                raise
        say(self._set_aside())
        return self._updated() or self.in_memory()

    def _up_to_date(self) -> DuckDBPyConnection | None:
        """Return the database, if it is free and has nothing to catch up on."""
        try:
            with ExitStack() as unless_returned:
                db = unless_returned.enter_context(connections.open_to_read(self.database))
                if schema.is_current(db) and not (
                    unread_journals(db, self.journals) or self._abandoned(db)
                ):
                    unless_returned.pop_all()
                    return db
        except UNAVAILABLE as error:
            if is_damage(error):
                raise
        return None

    def _updated(self) -> DuckDBPyConnection | None:
        """Load the journals into the database and return it, if it is free."""
        with suppress(*UNAVAILABLE):
            try:
                self._update(LOW_MEMORY)
            except UNAVAILABLE as error:
                if LOCKED in str(error):
                    return None
                self._update({})  # long rows can be too much for the limit
            return connections.open_to_read(self.database)
        return None

    def _update(self, limits: dict[str, str]) -> None:
        with connections.open_to_write(self.database, limits) as db:
            self._catch_up(db)

    def in_memory(self) -> DuckDBPyConnection:
        """Return a private copy of the database, with the journals loaded into it."""
        db = connections.copy_to_memory(self.database)
        try:
            self._catch_up(db)
        except OSError as error:
            raise CtxlabError(f"Cannot read {self.folder}: {error.strerror}.") from None
        return db

    def _set_aside(self) -> str:
        """Rename a damaged database so that the next read rebuilds it, and return a message."""
        damaged, kept = f"{self.database} is damaged", self.database.with_suffix(".damaged")
        if not any(self.journals.glob("*.jsonl")):
            raise CtxlabError(f"{damaged}, and there is no journal to rebuild it from.") from None
        try:
            self.database.replace(kept)
            Path(f"{self.database}.wal").unlink(missing_ok=True)
        except OSError as error:
            raise CtxlabError(f"{damaged}, and cannot be replaced: {error.strerror}.") from None
        return f"{damaged}, so it is rebuilt from the journals. The old file is {kept.name}."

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
        """Return the waves that are marked as running, though no process has their lock."""
        live = db.execute("SELECT wave_id FROM waves WHERE status IN ('waiting', 'running')")
        return [wave_id for (wave_id,) in live.fetchall() if not self._held(wave_id)]

    def _held(self, wave_id: str) -> bool:
        try:
            with FileLock(self.folder / "locks" / f"{wave_id}.lock", timeout=0):
                return False
        except (Timeout, OSError):
            return True
