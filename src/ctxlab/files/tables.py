"""Tables of text from CSV, TSV, XLSX, JSON Lines, a JSON array or a YAML list."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctxlab.errors import InputError
from ctxlab.files import _delimited, _json
from ctxlab.files._grid import check_size, column_key
from ctxlab.files.documents import Document, json_document, read_document
from ctxlab.files.numbers import decimal_mark, parse_number
from ctxlab.files.text import MB, decode, read_bytes, refuse_code_fence

__all__ = ["Table", "column_key", "decimal_mark", "parse_number", "read_table"]

MAX_TABLE_BYTES = 256 * MB

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    """Each as `column_key` gives it. An empty file has none."""
    rows: list[dict[str, str]]
    """Every row has every column."""
    place: Callable[[int], str]
    """Where the row at an index is: `tasks.csv row 14`, `tasks.jsonl line 3`."""


def read_table(path: Path, wanted: Collection[str]) -> Table:
    """`wanted` are likely column names, by which the header row and the delimiter are found."""
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return _from_document(read_document(path))
    keys = {column_key(name) for name in wanted}
    data = read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"{path} is an XLS workbook or has a password. Save it as plain XLSX.")
    if data.startswith(_ZIP):
        from ctxlab.files import _workbook

        return _from_grid(_workbook.read_rows(data, path, keys), path)
    text = decode(data, path)
    refuse_code_fence(text, path)
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _from_json(text, path)
    return _from_grid(_delimited.read_rows(text, path, keys), path)


def _from_grid(grid: Iterator[tuple[int, list[str]]], path: Path) -> Table:
    number, header = next(grid, (1, []))
    keys = _keys(header, lambda: f"{path} row {number}")
    named = [(index, key) for index, key in enumerate(keys) if key]
    # Unnamed columns on the left are a margin or a data frame's index.
    unnamed = [index for index, key in enumerate(keys) if not key and any(keys[:index])]
    rows: list[dict[str, str]] = []
    numbers: list[int] = []
    for number, cells in grid:
        if cells == header or not any(map(str.strip, cells)):
            continue
        cells += [""] * (len(keys) - len(cells))
        for index in (*unnamed, *range(len(keys), len(cells))):
            if cells[index].strip():
                raise InputError(
                    f'{path} row {number}: cell {index + 1} ("{cells[index][:40]}") is under no '
                    "column name. Put quotes around text that holds the delimiter, or name the "
                    "column."
                )
        rows.append({key: cells[index] for index, key in named})
        numbers.append(number)
        check_size(len(rows) * len(keys), path)
    return Table(tuple(key for _, key in named), rows, lambda i: f"{path} row {numbers[i]}")


def _keys(names: Iterable[str], place: Callable[[], str]) -> list[str]:
    keys = [column_key(name) for name in names]
    if len(set(keys)) < len(keys):
        seen = set()
        for key in filter(None, keys):
            if key in seen:
                raise InputError(f'{place()}: two columns are called "{key}". Rename one.')
            seen.add(key)
    return keys


def _from_json(text: str, path: Path) -> Table:
    # Not splitlines(): U+2028 may stand inside a JSON string.
    lines = [(n, line) for n, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    first = lines[0][1].strip() if lines else ""
    one_record = len(lines) == 1 and path.suffix.lower() == ".json"
    if first.startswith("[") or first == "{" or one_record:
        return _from_document(json_document(text, path))
    numbers = [number for number, _ in lines]
    records = (_json_line(line, number, path) for number, line in lines)
    return _from_records(records, lambda index: f"{path} line {numbers[index]}", path)


def _json_line(line: str, number: int, path: Path) -> Any:
    try:
        return _json.loads(line)
    except ValueError as error:
        raise InputError(
            f"{path} line {number}: {_json.cause(error)}. Write one JSON object on each line."
        ) from None


def _from_document(document: Document) -> Table:
    data, at = document.data, []
    if isinstance(data, dict) and len(data) == 1:  # such as `tasks:` above the list
        at = list(data)
        data = data[at[0]]
    data = [] if data is None else data
    if not isinstance(data, list):
        raise InputError(f"{document.path} should hold a list, with a mapping for each row.")

    def place(index: int) -> str:
        own = document.place(*at, index)
        shared = len(data) > 1 and own == document.place(*at, index - 1 if index else 1)
        return f"{own} item {index + 1}" if shared else own

    return _from_records(data, place, document.path)


def _from_records(records: Iterable[Any], place: Callable[[int], str], path: Path) -> Table:
    rows: list[dict[str, str]] = []
    blank: dict[str, str] = {}
    for record in records:
        if not isinstance(record, dict):
            raise InputError(f"{place(len(rows))}: a row should map column names to values.")
        keys = _keys(record, lambda: place(len(rows)))
        rows.append(dict(zip(keys, map(_cell, record.values()), strict=True)))
        blank.update(dict.fromkeys(keys, ""))
        check_size(len(rows) * len(blank), path)
    full = [row if len(row) == len(blank) else blank | row for row in rows]
    return Table(tuple(blank), full, place)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    return "" if value is None else _json.dumps(value)
