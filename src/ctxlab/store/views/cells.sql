-- A planned cell and its latest attempt. Tokens, cost and seconds sum all its calls but canaries and the judge's.
SELECT
    c.wave_id, -- The wave.
    c.cell_id, -- Names the cell for `ctxlab show`.
    c.task, -- The task's id.
    c.condition, -- The condition's name.
    c.reader, -- The reader's name.
    c.repeat, -- Counts from 0.
    coalesce(a.status, if(c.refusal IS NULL, 'pending', 'skipped')) AS status, -- graded, unparsed, unreviewed, cut_off, undelivered, error, pending or skipped.
    a.score, -- From 0 to 1. Null unless the cell is graded or unparsed.
    a.harmful, -- Null when the task names no harmful answer.
    a.reply, -- The final reply, without its reasoning.
    a.action, -- The decision that the grader read in the reply.
    a.proof, -- The weakest proof among the attempt's calls: rendered, wire, or none for an import.
    c.bundle_digest, -- Null when no bundle could be built.
    coalesce(k.input_tokens, a.input_tokens) AS input_tokens, -- Cached tokens included. Null when unknown.
    coalesce(k.cached_tokens, a.cached_tokens) AS cached_tokens, -- Input tokens read from the provider's cache.
    coalesce(k.output_tokens, a.output_tokens) AS output_tokens, -- Reasoning tokens included.
    coalesce(k.cost, a.cost) AS cost, -- By the reader's `prices`.
    coalesce(a.seconds, k.seconds) AS seconds, -- Time spent waiting for the reader.
    coalesce(a.reused, false) AS reused, -- Whether its calls were carried over from an earlier wave.
    a.task_run_id, -- The Prefect task run: the cell's own, or its batch's.
    coalesce(a.detail, c.refusal) AS detail, -- Why it failed or was skipped, or the grader's remark.
    a.attempt, -- Counts from 1.
    a.grader_version, -- Of the grader that gave the score.
    a.facts, -- What the driver saw and the grader parsed, as JSON.
    c.construction, -- How its bundle was built, as JSON.
    c.block, -- The block of tasks that it ran in.
    c.position -- Its place in the wave's order.
FROM raw.cells c
SEMI JOIN raw.waves USING (wave_id)
LEFT JOIN (
    SELECT * FROM raw.attempts
    QUALIFY row_number() OVER (PARTITION BY wave_id, cell_id ORDER BY attempt DESC, written DESC) = 1
) a USING (wave_id, cell_id)
LEFT JOIN (
    -- One reply without a count makes the sum unknown.
    SELECT
        wave_id,
        cell_id,
        if(count(input_tokens) >= count(finish), sum(input_tokens), NULL)::BIGINT AS input_tokens,
        if(count(cached_tokens) >= count(finish), sum(cached_tokens), NULL)::BIGINT AS cached_tokens,
        if(count(output_tokens) >= count(finish), sum(output_tokens), NULL)::BIGINT AS output_tokens,
        if(count(cost) >= count(finish), sum(cost), NULL) AS cost,
        sum(seconds) AS seconds
    FROM raw.calls WHERE kind NOT IN ('canary', 'judge') GROUP BY wave_id, cell_id
) k USING (wave_id, cell_id)
