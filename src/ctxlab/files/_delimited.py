"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from ctxlab.errors import InputError
from ctxlab.files._header import check_size, find_header

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_HEAD_CHARACTERS = 1 << 16


def read_rows(text: str, path: Path, wanted: Collection[str]) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows after it, numbered as a spreadsheet would."""
    delimiters = "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"
    if stated := _SEP_LINE.match(text):
        delimiters, text = stated[1], text[stated.end() :]
    # The limit is global, and its default is too small for a context in a cell.
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    head = text[:_HEAD_CHARACTERS]
    candidates = [
        (header, delimiter)
        for delimiter in delimiters
        if (header := find_header(_reader(head, delimiter, spaced=True), wanted))
    ]
    if not candidates:
        return
    header, delimiter = max(candidates, key=lambda candidate: candidate[0])
    names = next(islice(_reader(head, delimiter), header.index, None), [])
    spaced = len(names) > 1 and all(name.startswith(" ") for name in names[1:])
    number = 0
    cells = 0
    try:
        for number, row in enumerate(_reader(text, delimiter, spaced=spaced, strict=True), 1):
            cells += len(row) or 1
            check_size(cells, path)
            if number > header.index:
                yield number, row
    except csv.Error as error:
        cause = "is never closed" if "end of data" in str(error) else "does not end with its cell"
        raise InputError(
            f"{path} row {number + 1}: a quote that opens a cell {cause}. Put the whole cell in "
            'quotes, and double each quote inside it ("").'
        ) from None


def _reader(
    text: str, delimiter: str, *, spaced: bool = False, strict: bool = False
) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    skip = spaced and delimiter != " "
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=skip, strict=strict)
