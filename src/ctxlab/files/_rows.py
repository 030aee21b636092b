"""Where a JSON or YAML file keeps its rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from ctxlab.errors import InputError, suggest


def holds_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def row_paths(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the dotted path of each list of rows inside a record, with its first row."""
    for key, value in record.items():
        if holds_rows(value):
            yield prefix + key, value[0]
            yield from row_paths(value[0], f"{prefix}{key}.")
        elif isinstance(value, dict):
            yield from row_paths(value, f"{prefix}{key}.")


def descend(
    value: Any, keys: Sequence[str], place: str, above: dict[str, Any] | None = None
) -> Iterator[tuple[Any, str]]:
    """Yields the rows under a path, with their places.

    A row also gets the fields of the rows that it lies in. Those of the whole file, such as its
    version, belong to no row.
    """
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from descend(item, keys, f"{place}[{number}]", above or {})
    elif not keys:
        yield (above or {}) | value if isinstance(value, dict) else value, place
    elif isinstance(value, dict) and keys[0] in value:
        own = {key: item for key, item in value.items() if key != keys[0]}
        inner = f"{place}{'.' if above is not None else ' '}{keys[0]}"
        yield from descend(value[keys[0]], keys[1:], inner, None if above is None else above | own)
    else:
        hint = suggest(keys[0], value) if isinstance(value, dict) else "Shorten it."
        raise InputError(f'{place}: "rows" names "{keys[0]}", which is not here. {hint}')
