-- One run of one frozen plan, with its re-runs.
SELECT
    w.wave_id, -- Names the wave in every command and view.
    w.parent_wave_id, -- The study that this wave is a step of, if any.
    w.name, -- The experiment's name.
    coalesce(s.status, 'incomplete') AS status, -- waiting, running, refused, incomplete or completed.
    w.plan_digest, -- SHA-256 of the frozen plan.
    s.flow_run_id, -- The latest Prefect flow run. `gates` has the earlier ones.
    make_timestamp((w.written * 1e6)::BIGINT) AS started_at, -- In UTC.
    s.detail, -- Why the wave was refused or halted.
    if(w.plan IS NULL, NULL, json_merge_patch(w.plan, '{"source": null}')::VARCHAR) AS plan -- The frozen plan, as JSON. Null for an import.
FROM raw.waves w
LEFT JOIN (
    SELECT
        wave_id,
        arg_max(status, written) AS status,
        arg_max_null(detail, written) AS detail,
        arg_max(flow_run_id, written) AS flow_run_id
    FROM raw.statuses GROUP BY wave_id
) s USING (wave_id)
