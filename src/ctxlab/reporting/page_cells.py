"""The cell data in the HTML report: every score, and as much text as fits."""

import base64
import gzip
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab.store.page import cell_texts, ranked_cells

TEXT_BYTES = 32 << 20
"""Before compression. It bounds the file, and the time and memory to write it."""
CHUNK_BYTES = 512 << 10
"""A click unpacks about this much."""
LEFT_OUT = -1


@dataclass(frozen=True)
class PageCells:
    index: dict[str, Any]
    """What the grid needs, a list for each column. Tasks with failures come first, then those on
    which the conditions differ most; their text is also the first to be given room."""
    chunks: list[str]
    """Each is a JSON array of cells and calls, in gzip and then base64."""
    total: int
    left_out: int


def page_cells(db: DuckDBPyConnection, wave_id: str, conditions: list[str]) -> PageCells:
    cells = ranked_cells(db, wave_id)
    cells["chunk"] = list(assign_chunks(cells["bytes"].tolist(), TEXT_BYTES))
    held = cells.loc[cells["chunk"] != LEFT_OUT, ["cell_id", "chunk"]]
    chunks = _pack(db, wave_id, held) if len(held) else []
    return PageCells(_index(cells, conditions), chunks, len(cells), len(cells) - len(held))


def assign_chunks(sizes: Iterable[int], room: int) -> Iterator[int]:
    chunk = filled = 0
    for size in sizes:
        if size > room:
            yield LEFT_OUT
            continue
        if filled >= CHUNK_BYTES:
            chunk, filled = chunk + 1, 0
        room, filled = room - size, filled + size
        yield chunk


def _pack(db: DuckDBPyConnection, wave_id: str, held: pd.DataFrame) -> list[str]:
    records: dict[int, list[bytes]] = defaultdict(list)
    for chunk, record in cell_texts(db, wave_id, held):
        records[chunk].append(record.encode())
    arrays = (b"[" + b",".join(records.pop(chunk)) + b"]" for chunk in sorted(records))
    return [base64.b64encode(gzip.compress(array, 1, mtime=0)).decode() for array in arrays]


def _index(cells: pd.DataFrame, conditions: list[str]) -> dict[str, Any]:
    tasks = cells.drop_duplicates("task")
    index: dict[str, Any] = {
        "names": {"condition": conditions},
        "differs": (tasks["spread"] > 0).astype(int).tolist(),
        "control": tasks["control"].fillna(False).astype(int).tolist(),
        "id": cells["cell_id"].tolist(),
        "condition": pd.Index(conditions).get_indexer(pd.Index(cells["condition"])).tolist(),
        "score": cells["score"].astype(object).where(cells["score"].notna(), None).tolist(),
        "harmful": cells["harmful"].fillna(False).astype(int).tolist(),
        "repeat": cells["repeat"].fillna(0).tolist(),
        "chunk": cells["chunk"].tolist(),
    }
    for column in ("task", "reader", "status"):
        codes, names = pd.factorize(cells[column])
        index[column], index["names"][column] = codes.tolist(), names.tolist()
    return index
