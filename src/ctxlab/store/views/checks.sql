-- One named check of a cell's latest attempt. A cell with no whole reply has none.
SELECT
    wave_id, -- The wave.
    cell_id, -- The cell.
    own.name AS name, -- The check's name in the experiment.
    own.score AS score, -- From 0 to 1, with `not` applied. Null if its grader crashed.
    own.detail AS detail -- The grader's remark, or why it crashed.
FROM (
    SELECT wave_id, cell_id, unnest(
        from_json(facts -> 'checks', '[{"name": "VARCHAR", "score": "DOUBLE", "detail": "VARCHAR"}]')
    ) AS own
    FROM (
        FROM raw.attempts SEMI JOIN raw.waves USING (wave_id)
        QUALIFY row_number() OVER (PARTITION BY wave_id, cell_id ORDER BY attempt DESC, written DESC) = 1
    )
)
