"""The journal: one append-only JSON Lines file for each writer.

A wave writes only here, so nothing that holds the database can stop it. A line counts once it
ends in a newline, which makes a write that was cut short harmless.
"""

import asyncio
import os
import secrets
import time
from collections.abc import Iterable, Mapping
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any, Protocol

from ctxlab.coalesce import Coalesced
from ctxlab.errors import CtxlabError
from ctxlab.quick_json import encode
from ctxlab.store.shared_text import SharedTexts

Row = Mapping[str, Any]
CHUNK_BYTES = 1 << 20


class JournalError(CtxlabError):
    pass


class Writer(Protocol):
    def append(self, table: str, row: Row) -> None: ...

    async def sync(self) -> None: ...


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(4)}.jsonl"
        self._failure: JournalError | None = None
        self._texts = SharedTexts()
        self._sync = Coalesced(lambda: asyncio.to_thread(self.flush))
        try:
            self._file = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise self._fail(error) from None

    def append(self, table: str, row: Row) -> None:
        """Write a row. It then survives a killed process, and after `sync` a power cut."""
        self._write(self._lines(table, row))

    def extend(self, table: str, rows: Iterable[Row]) -> None:
        chunk = bytearray()
        for row in rows:
            chunk += self._lines(table, row)
            if len(chunk) > CHUNK_BYTES:
                self._write(bytes(chunk))
                chunk.clear()
        self._write(bytes(chunk))

    async def sync(self) -> None:
        """Flush without blocking. Callers that wait together share one flush."""
        await self._sync()

    def flush(self) -> None:
        try:
            os.fsync(self._file)
        except OSError as error:
            raise self._fail(error) from None
        if not self.path.exists():
            self._failure = JournalError(
                f"{self.path} was deleted or moved while in use, so nothing more can be recorded."
            )
            raise self._failure

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            if not self._failure:
                self.flush()
        finally:
            os.close(self._file)

    def _lines(self, table: str, row: Row) -> bytes:
        if table != "calls":
            return line(table, row)
        text, columns = self._texts.split(row.get("request") or "")
        return (line("texts", text) if text else b"") + line(table, {**row, **columns})

    def _write(self, content: bytes) -> None:
        if self._failure:  # anything more would be glued to half a line
            raise self._failure
        try:
            while content:
                content = content[os.write(self._file, content) :]
        except OSError as error:
            raise self._fail(error) from None

    def _fail(self, error: OSError) -> JournalError:
        self._failure = JournalError(
            f"Cannot write to {self.path.parent}: {error.strerror}. What was recorded is safe."
            + (" Make room on that disk." if error.errno in (ENOSPC, EDQUOT) else "")
        )
        return self._failure


def line(table: str, row: Row) -> bytes:
    """Return a row as a line. The table comes first, to be found without parsing."""
    known = {key: value for key, value in row.items() if value is not None}
    return encode({"table": table, "written": time.time(), **known}) + b"\n"
