"""Parquet, read into the records that JSON Lines would give."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ctxlab.errors import InputError
from ctxlab.files._header import check_size
from ctxlab.files.text import too_large_unpacked

_BATCH_ROWS = 64
"""Few, since a long text that every row repeats is stored only once."""


def read_records(data: bytes, path: Path, limit: int) -> Iterator[Any]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_size(about.num_rows * about.num_columns, path)
        if sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)) > limit:
            raise too_large_unpacked(path, limit)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        size = 0
        for batch in file.iter_batches(_BATCH_ROWS, columns=names):
            if (size := size + batch.nbytes) > limit:
                raise too_large_unpacked(path, limit)
            yield from map(_plain, batch.to_pylist())
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0][:100]
        raise InputError(f"{path} is a damaged Parquet file ({cause}). Get it again.") from None


def _plain(value: Any) -> Any:
    """Returns the value in JSON's types. NaN is how pandas writes a missing number."""
    match value:
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if math.isnan(value):
            return None
        case bytes():
            return value.decode(errors="backslashreplace")
        case None | str() | int() | float():
            return value
    return str(value)
