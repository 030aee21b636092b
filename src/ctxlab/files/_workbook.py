"""XLSX workbooks, read as the text that their cells show."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import compress, islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from ctxlab.errors import InputError
from ctxlab.files._header import check_size, find_header
from ctxlab.files.text import MB, too_large_unpacked

MAX_UNPACKED_BYTES = 512 * MB

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s/>]")
_ESCAPED_CONTROL = re.compile(r"_x00([01][0-9A-Fa-f])_")  # as a carriage return is saved
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')


def read_rows(data: bytes, path: Path, wanted: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows after it, from the one visible sheet that fits `wanted` best."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of features that only a writer would lose
            return iter(_table(io.BytesIO(data), path, wanted).items())
    except (InputError, MemoryError):
        raise
    except Exception:  # zip, XML and openpyxl share no narrower base
        raise InputError(
            f"{path} is not an XLSX workbook, or is damaged. Save it again as XLSX or CSV."
        ) from None


def _table(file: io.BytesIO, path: Path, wanted: Collection[str]) -> dict[int, list[str]]:
    archive = zipfile.ZipFile(file)
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise too_large_unpacked(path, MAX_UNPACKED_BYTES)
    sheets: list[Any] = load_workbook(file, read_only=True, data_only=True).worksheets
    headers = {
        sheet: header
        for sheet in sheets
        if sheet.sheet_state == "visible"
        and (header := find_header(([*map(_text, row)] for row in _cells(sheet, path)), wanted))
    }
    if not headers:
        return {}
    best = max(header.known for header in headers.values())
    sheet, *others = (sheet for sheet, header in headers.items() if header.known == best)
    if others and best:
        raise InputError(
            f'{path}: the sheets "{sheet.title}" and "{others[0].title}" could both be the table. '
            "Hide one, or save the other as its own file."
        )
    xml, start = archive.read(sheet._worksheet_path), headers[sheet].index + 1
    formulas = set()
    if _FORMULA.search(xml):  # one reading gives either the formulas or their results
        again = _cells(load_workbook(file, read_only=True)[sheet.title], path)
        formulas = {(c.row, c.column) for row in again for c in row if c.data_type == "f"}
    rows: dict[int, list[str]] = {}
    for number, row in islice(enumerate(_cells(sheet, path), 1), start - 1, None):
        names = rows.get(start) or [*map(_text, row)]
        for column, (name, cell) in enumerate(zip(names, row, strict=False), 1):
            if name.strip() and (fault := _fault(cell, (number, column) in formulas)):
                raise InputError(f'{path} row {number}: "{name.strip()[:40]}" holds {fault}')
        if any(texts := [*map(_text, row[: len(names)])]):
            rows[number] = texts + [""] * (len(names) - len(texts))
    for merged in _MERGED.findall(xml):  # a streamed sheet does not give these
        column, first, _, last = range_boundaries(merged.decode())
        if first > start and first in rows and column <= len(names):
            for number in filter(rows.__contains__, range(first + 1, last + 1)):
                rows[number][column - 1] = rows[first][column - 1]
    # A cell cannot spill over here as it can in CSV, so one under no header is a side note.
    return {number: [*compress(row, map(str.strip, names))] for number, row in rows.items()}


def _cells(sheet: Any, path: Path) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state them wrongly
    count = 0
    for number, row in enumerate(sheet.rows, 1):
        count += len(row) or 1
        check_size(number * len(row) if row and row[-1].value is not None else count, path)
        yield row


def _fault(cell: Any, is_formula: bool) -> str | None:
    if cell.data_type == "e":
        return "a spreadsheet error, such as #N/A. Mend or clear it."
    if is_formula and cell.value is None and cell.data_type != "str":  # it may give empty text
        return "a formula with no result. Open the file and save it."
    return None


def _text(cell: Any) -> str:
    """A format makes 0.05 into 5%, or 7 into 007, but rounds no digit away."""
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            number = Decimal(f"{value:.15g}")  # spreadsheets show 15 digits, so 0.1 + 0.2 is 0.3
            if "%" in (code := _LITERAL.sub("", cell.number_format)):
                return f"{number.scaleb(2):f}%"
            return f"{number:f}".zfill(len(code) if re.fullmatch("0{2,30}", code) else 0)
        case datetime.datetime():
            return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), str(value))
