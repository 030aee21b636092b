"""XLSX workbooks."""

import datetime
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ctxlab.errors import InputError
from ctxlab.files._header import check_size, find_header
from ctxlab.files._sheet_xml import SheetXml, as_shown, column_number
from ctxlab.files.text import MB

MAX_UNPACKED_BYTES = 512 * MB

_COLUMN = re.compile(rb"""\sr=["']([A-Za-z]+)\d+["'][^<>]*(?<!/)>""")
_ROW = re.compile(rb"""\sr=["'][A-Za-z]+(\d{1,12})["'][^<>]*(?<!/)>""")


def read_rows(data: bytes, path: Path, wanted: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows after it, from the one visible sheet that fits `wanted` best."""
    with _readable(path):
        sheets = _sheets(data, path)
    headers = {name: found for name, rows in sheets.items() if (found := find_header(rows, wanted))}
    if not headers:
        return
    best = max(header.known for header in headers.values())
    name, *rivals = (name for name, header in headers.items() if header.known == best)
    if rivals and best:
        raise InputError(
            f'{path}: the sheets "{name}" and "{rivals[0]}" could both be the table. Hide one, or '
            "save the other as its own file."
        )
    start = headers[name].index
    rows = sheets[name]
    names = rows[start]
    with _readable(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheet = SheetXml(archive, name)
    for (number, column), cause in sheet.valueless():
        if number > start + 1 and (header := "".join(names[column - 1 : column]).strip()):
            raise InputError(f'{path} row {number}: "{header[:40]}" {cause}')
    for (number, column), code in sheet.formatted():
        if start + 1 < number <= len(rows) and column <= len(names):
            rows[number - 1][column - 1] = as_shown(rows[number - 1][column - 1], code)
    for (number, column), last in sheet.merged():
        if number > start + 1 and column <= len(names):
            for row in rows[number:last]:
                if any(row):
                    row[column - 1] = rows[number - 1][column - 1]
    for number, row in enumerate(rows[start:], start + 1):
        # A cell cannot spill over here as it can in CSV, so one under no header is a side note.
        yield number, [cell for cell, name in zip(row, names, strict=True) if name.strip()]


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException:  # zip, XML and calamine share no base, and a Rust panic is no Exception
        raise InputError(
            f"{path} is not an XLSX workbook, or is damaged. Save it again as XLSX or CSV."
        ) from None


def _sheets(data: bytes, path: Path) -> dict[str, list[list[str]]]:
    _check_archive(data, path)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {
        sheet.name: [
            [_text(cell) for cell in row]
            for row in book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
        ]
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }


def _check_archive(data: bytes, path: Path) -> None:
    """Calamine allocates a sheet's whole rectangle, and aborts the process when it cannot."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MB} MB. Split it."
            )
        sheets = [name for name in archive.namelist() if "worksheets/" in name]
        if not sheets:
            raise ValueError("no worksheet")
        check_size(sum(_area(archive.read(name)) for name in sheets), path)


def _area(sheet: bytes) -> int:
    columns = max(map(column_number, set(_COLUMN.findall(sheet))), default=0)
    return columns * max(map(int, _ROW.findall(sheet)), default=0)


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        # Spreadsheets show 15 digits, so 0.1 + 0.2 is 0.3.
        return format(Decimal(f"{cell:.15g}"), "f")
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ").removesuffix(" 00:00:00")
    return str(cell)
