"""A wave as the analysis reads it."""

import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab.experiment.design import Design

_CELLS = """
SELECT
    c.task, t.family, t.control, c.condition, c.reader, c.repeat, c.block, c.status,
    CASE WHEN p.refusal IS NOT NULL THEN 'refused' WHEN c.status = 'skipped' THEN 'stopped' END
        AS skip,
    c.score, c.harmful, if(c.reply IS NULL, NULL, md5(c.reply)[:16]) AS reply_digest, c.action,
    c.proof, p.render_digest[:16] AS render_digest, coalesce(p.treatment, '') AS treatment,
    c.grader_version, c.input_tokens, c.cached_tokens, c.output_tokens, c.cost, c.seconds,
    try_cast(c.facts ->> 'tool_calls' AS DOUBLE) AS tool_calls, c.facts ->> 'meter' AS meter,
    c.reused
FROM cells c
JOIN raw.cells p USING (wave_id, cell_id)
JOIN raw.tasks t ON t.wave_id = c.wave_id AND t.task = c.task
WHERE c.wave_id = $1 AND t.wave_id = $1
ORDER BY c.position
"""


def cell_frame(db: DuckDBPyConnection, wave_id: str) -> pd.DataFrame:
    return db.execute(_CELLS, [wave_id]).df()


def design_of(db: DuckDBPyConnection, wave_id: str) -> Design:
    found = db.execute("SELECT design FROM raw.waves WHERE wave_id = ?", [wave_id]).fetchall()
    return Design.model_validate_json(found[0][0])
