"""A wave's cells as the page carries them: every score, and as much of their text as fits."""

import base64
import gzip
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from duckdb import DuckDBPyConnection

TEXT_BYTES = 32 << 20
"""Before compression. It bounds the file, and the time and memory to write it."""
CHUNK_BYTES = 512 << 10
"""A click unpacks about this much."""
END_CALLS = 4
"""A long attempt's requests repeat each other, so only this many are kept at each end."""
LEFT_OUT = -1

# Lengths are taken first: a window would otherwise hold every request in memory.
_CALLS = f"""
SELECT call_id, cell_id,
    least(row_number() OVER own, count(*) OVER (PARTITION BY cell_id) + 1 - row_number() OVER own)
        <= {END_CALLS} AS kept,
    300 + answered + if(kept, sent, 0) AS bytes
FROM (
    SELECT rowid AS call_id, cell_id,
        coalesce(strlen(request), 0) AS sent, coalesce(strlen(reply), 0) AS answered
    FROM raw.calls WHERE wave_id = $1 AND kind <> 'canary'
)
WINDOW own AS (PARTITION BY cell_id ORDER BY call_id)
"""
_INDEX = f"""
WITH own AS MATERIALIZED (
    SELECT cell_id, task, condition, reader, repeat, status, score, harmful, position,
        300 + coalesce(strlen(reply), 0) + coalesce(strlen(facts), 0) AS bytes
    FROM cells WHERE wave_id = $1
), arms AS (
    SELECT task, reader, avg(score) AS score, bool_or(status IN ('error', 'undelivered')) AS failed
    FROM own GROUP BY task, reader, condition
), spreads AS (
    SELECT task, max(score) - min(score) AS spread, bool_or(failed) AS failed
    FROM arms GROUP BY task, reader
), ranks AS (
    SELECT task, round(coalesce(max(spread), 0), 9) AS spread, bool_or(failed) AS failed
    FROM spreads GROUP BY task
)
SELECT cell_id, task, condition, reader, repeat, status, score, own.harmful, control, spread,
    own.bytes + coalesce(strlen(prompt), 0) + coalesce(k.bytes, 0)::BIGINT AS bytes
FROM own JOIN ranks USING (task)
JOIN (SELECT rowid AS listed, task, prompt, control FROM raw.tasks WHERE wave_id = $1) USING (task)
LEFT JOIN (SELECT cell_id, sum(bytes) AS bytes FROM ({_CALLS}) GROUP BY cell_id) k USING (cell_id)
ORDER BY failed DESC, spread DESC, listed, repeat, position
"""
_CELL_TEXT = """
SELECT chunk, to_json({
    cell: cell_id, prompt: t.prompt, expected: t.expected, reply: reply, action: action,
    proof: proof, detail: detail, facts: facts::VARCHAR, input_tokens: input_tokens,
    cached_tokens: cached_tokens, output_tokens: output_tokens, cost: cost, seconds: seconds,
    reused: reused, bundle: bundle_digest
})
FROM cells c JOIN chunks USING (cell_id) JOIN raw.tasks t ON t.wave_id = $1 AND t.task = c.task
WHERE c.wave_id = $1
"""
_CALL_TEXT = f"""
SELECT chunk, to_json({{
    cell: k.cell_id, call: call_id, kind: kind, attempt: attempt, turn: turn, reply: reply,
    request: if(kept, request, NULL), proof: proof, failures: failures, error: error
}})
FROM raw.calls k JOIN (
    SELECT call_id, kept, chunk FROM ({_CALLS}) JOIN chunks USING (cell_id)
) ON call_id = k.rowid
WHERE wave_id = $1
"""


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
    cells = db.execute(_INDEX, [wave_id]).df()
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
    db.register("chunks", held)
    for query in (_CELL_TEXT, _CALL_TEXT):
        result = db.execute(query, [wave_id])
        while batch := result.fetchmany(256):
            for chunk, record in batch:
                records[chunk].append(record.encode())
    db.unregister("chunks")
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
