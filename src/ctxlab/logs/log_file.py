"""Finding logs, and reading one a line at a time."""

import json
import os
import stat
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ctxlab.errors import InputError
from ctxlab.logs.claude_code import ClaudeCode
from ctxlab.logs.codex import Codex
from ctxlab.logs.events import MISSHAPEN, Damaged, Entry, Event, Parser

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_BYTES = 32 << 20
"""Parsing a line takes several times its size in memory. A longer one counts as damaged."""
_LINES_TO_RECOGNISE = 1000
WHERE = "Claude Code keeps its logs in ~/.claude/projects, and Codex in ~/.codex/sessions."


def find_logs(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file once, with whether it was named itself or found in a folder."""
    found: dict[Path, bool] = {}
    for path in paths:
        try:
            mode = path.stat().st_mode
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. {WHERE}") from None
        if stat.S_ISREG(mode):
            found[path.resolve()] = True
        elif stat.S_ISDIR(mode):
            logs = [*path.rglob("*.jsonl"), *path.rglob("*.jsonl.zst")]
            for file in filter(os.path.isfile, logs):
                found.setdefault(file.resolve(), False)
        else:
            raise InputError(
                f"{path} is a pipe or a device. Save the log as a file, and name that."
            )
    return found


@contextmanager
def opened(log: Path) -> Iterator[BinaryIO]:
    """Open a log, which Codex compresses once it is old. Raises InputError."""
    try:
        with zstd.open(log) if log.suffix == ".zst" else log.open("rb") as file:
            yield cast(BinaryIO, file)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except (zstd.ZstdError, EOFError) as error:
        raise InputError(f"cannot be decompressed as Zstandard ({error})") from None


def size(log: Path) -> int:
    """Return the bytes in a log once it is decompressed, or 0 if it cannot be read."""
    try:
        with opened(log) as file:
            return file.seek(0, os.SEEK_END)
    except InputError:
        return 0


def recognise(file: BinaryIO) -> Parser | None:
    for _, entry in zip(range(_LINES_TO_RECOGNISE), _entries(file), strict=False):
        for parser in (ClaudeCode, Codex):
            if entry and parser.wrote(entry):
                return parser()
    return None


def events(file: BinaryIO, parser: Parser) -> Iterator[Event]:
    for number, entry in enumerate(_entries(file), 1):
        if entry is None:
            yield Damaged(number)
        elif entry:
            try:
                yield from parser.feed(entry)
            except MISSHAPEN:
                yield Damaged(number)
    yield from parser.finish()


def _entries(file: BinaryIO) -> Iterator[Entry | None]:
    """A blank line gives an empty entry, and a damaged one None."""
    file.seek(0)
    while line := file.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = file.readline(MAX_LINE_BYTES)
            yield None
            continue
        try:
            entry = {} if line.isspace() else json.loads(line.removeprefix(BOM_UTF8).decode())
        except (ValueError, RecursionError):
            entry = None
        yield entry if isinstance(entry, dict) else None
