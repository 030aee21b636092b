"""A DataFrame or a list of dicts, as the table that a file of the same rows would give."""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ctxlab.errors import InputError
from ctxlab.files._json import MAX_DEPTH, TOO_DEEP
from ctxlab.files.tables import Table, table_from_records


def table_from_rows(given: pd.DataFrame | Sequence[Any], name: str, rows: str = "") -> Table:
    """`name` stands for the table in messages, and `rows` is as for `read_table`."""
    is_frame = isinstance(given, pd.DataFrame)
    records = _records(given, name) if isinstance(given, pd.DataFrame) else given
    whole = _whole_numbers_with_gaps(records)
    kept: list[tuple[Any, str]] = []
    for index, record in enumerate(records):
        place = f"{name}{'.iloc' * is_frame}[{index}]"
        try:
            row = _plain(record)
        except ValueError as error:
            raise InputError(f"{place}: {error}. Correct it.") from None
        if isinstance(row, dict):
            row |= {key: int(row[key]) for key in whole if row.get(key) is not None}
        if not is_frame or any(cell is not None for cell in row.values()):  # a sheet's blank row
            kept.append((row, place))
    table = table_from_records((row for row, _ in kept), lambda n: kept[n][1], Path(name), rows)
    # A frame that came from a CSV file spells its lists as text, as that file does.
    return replace(table, nested=None) if is_frame and not table.nested else table


def _records(frame: pd.DataFrame, name: str) -> list[dict[str, Any]]:
    """An index with a name counts as a column."""
    if named := [key for key in frame.index.names if key is not None and key not in frame.columns]:
        frame = frame.reset_index(named)
    names = pd.Index(map(str, frame.columns))
    for twice in names[names.duplicated()]:
        raise InputError(f'{name}: two columns are called "{twice}". Rename one.')
    columns = (column.array for _, column in frame.items())
    return [dict(zip(names.tolist(), row, strict=True)) for row in zip(*columns, strict=True)]


def _whole_numbers_with_gaps(records: Sequence[Any]) -> set[str]:
    """Return the columns that pandas made floats for the sake of a NaN: their 4.0 was a 4."""
    gaps, others = set(), set()
    for record in records:
        for key, value in record.items() if isinstance(record, Mapping) else ():
            if isinstance(value, float) and math.isnan(value):
                gaps.add(str(key))
            elif not isinstance(value, float) or not value.is_integer():
                others.add(str(key))
    return gaps - others


def _plain(value: Any, depth: int = 0) -> Any:
    """Return the value in JSON's types, with None for each of pandas' missing values."""
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    match value:
        case str():
            return whole_characters(value)
        case float() | np.floating():  # by way of text, so that a 32-bit 0.1 stays 0.1
            return None if math.isnan(value) else float(str(value))
        case None | int():
            return value
        case np.integer() | np.bool_() | np.ndarray():
            return _plain(value.tolist(), depth)
        case Mapping():
            return {_plain(str(key)): _plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple() | Set():
            items = sorted(value, key=str) if isinstance(value, Set) else value
            return [_plain(item, depth + 1) for item in items]
        case bytes():
            return value.decode(errors="backslashreplace")
    return None if value is pd.NA or value is pd.NaT else _plain(str(value))


def whole_characters(text: str) -> str:
    """Return it as a plain `str`. Raises ValueError for a text that no file could hold."""
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise ValueError("a text holds half of a character (a lone surrogate)") from None
