"""Prints a query's rows as an aligned table, CSV or JSON."""

import csv
import json
import math
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from rich.cells import cell_len

from ctxlab.text import printable

Rows = Sequence[Sequence[Any]]
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def print_table(names: Sequence[str], rows: Rows) -> None:
    """Print aligned columns. Nothing is cut, and line breaks are escaped."""
    lines = [[_one_line(value) for value in row] for row in (names, *rows)]
    widths = [min(60, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
    lines.insert(1, ["─" * width for width in widths])
    for line in lines:
        padded = (v + " " * (width - cell_len(v)) for v, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())


def print_csv(names: Sequence[str], rows: Rows) -> None:
    """Print CSV. Control characters are escaped on a terminal, and kept in a file or a pipe."""
    writer, shown = csv.writer(sys.stdout), printable if sys.stdout.isatty() else str
    for row in (names, *rows):
        writer.writerow(
            shown(_escape_formula(value)) if isinstance(value, str) else value for value in row
        )


def print_json(names: Sequence[str], rows: Rows) -> None:
    keys = [f"{n}_{at}" if n in names[:at] else n for at, n in enumerate(names)]
    objects = (json.dumps(_json_value(dict(zip(keys, row, strict=True)))) for row in rows)
    print("[" + ",\n ".join(objects) + "]")


def _escape_formula(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _one_line(value: object) -> str:
    text = "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def _json_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)
