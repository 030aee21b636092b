"""The queries behind the HTML report."""

from collections.abc import Iterator

import pandas as pd
from duckdb import DuckDBPyConnection

END_CALLS = 4
"""A long attempt's requests repeat each other, so only this many are kept at each end."""

# Lengths are taken first: a window would otherwise hold every request in memory.
_CALLS = f"""
SELECT call_id, cell_id,
    least(row_number() OVER own, count(*) OVER (PARTITION BY cell_id) + 1 - row_number() OVER own)
        <= {END_CALLS} AS kept,
    300 + answered + if(kept, sent, 0) AS bytes
FROM (
    SELECT k.rowid AS call_id, cell_id, coalesce(strlen(reply), 0) AS answered,
        coalesce(strlen(request), 0) + coalesce(text_length * width, 0)::BIGINT AS sent
    FROM raw.calls k
    LEFT JOIN (SELECT text_id, strlen(text) / length(text) AS width FROM raw.texts) USING (text_id)
    WHERE wave_id = $1 AND kind NOT IN ('canary', 'judge')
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
    proof: proof, failures: failures, error: error, request:
        if(kept, raw.whole_request(request, text, text_id, text_start, text_length, text_at), NULL)
}})
FROM raw.calls k JOIN (
    SELECT call_id, kept, chunk FROM ({_CALLS}) JOIN chunks USING (cell_id)
) ON call_id = k.rowid
LEFT JOIN raw.texts USING (text_id)
WHERE wave_id = $1
"""


def ranked_cells(db: DuckDBPyConnection, wave_id: str) -> pd.DataFrame:
    """Return each cell with the size of its text, by tasks that failed, then that differ most."""
    return db.execute(_INDEX, [wave_id]).df()


def cell_texts(
    db: DuckDBPyConnection, wave_id: str, chunks: pd.DataFrame
) -> Iterator[tuple[int, str]]:
    """Yield the cells in `chunks` (cell_id, chunk) and their calls, each as its chunk and JSON."""
    db.register("chunks", chunks)
    for query in (_CELL_TEXT, _CALL_TEXT):
        result = db.execute(query, [wave_id])
        while batch := result.fetchmany(256):
            yield from batch
    db.unregister("chunks")


def model_of(db: DuckDBPyConnection, wave_id: str, reader: str) -> str | None:
    """Return the model that a reader's first request names. The plan is too large to parse."""
    query = """
    SELECT any_value(try(request ->> 'model'))
    FROM (SELECT request FROM calls WHERE wave_id = ? AND reader = ? LIMIT 1)
    """
    model: str | None = db.execute(query, [wave_id, reader]).fetchall()[0][0]
    return model
