-- One live check of one gate for one reader.
SELECT
    wave_id, -- Null for `ctxlab check` and the health check.
    reader, -- The reader's name.
    gate, -- identity, lock, marker or bundle.
    passed, -- Whether it held.
    detail, -- What was proven, or the cause and the fix.
    model_digest, -- The weights that answered.
    flow_run_id, -- The Prefect flow run.
    task_run_id, -- The Prefect task run.
    make_timestamp((written * 1e6)::BIGINT) AS checked_at -- In UTC.
FROM raw.gates
