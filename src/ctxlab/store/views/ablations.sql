-- An item of a finished ablation.
SELECT
    wave_id, -- The ablation's parent wave.
    item ->> 'id' AS item, -- The item's id.
    item ->> 'text' AS text, -- Null when it differs from task to task.
    (item ->> 'tokens')::BIGINT AS tokens, -- What it costs.
    item ->> 'rung' AS rung, -- present, mentioned, consistent, removal or restoration. Only the last two show cause.
    item ->> 'direction' AS direction, -- What the search saw, which is no verdict: helps, harms or mixed. Null when it saw no effect.
    (item -> 'helps')::VARCHAR[] AS helps, -- The tasks on which the search saw it help.
    (item -> 'harms')::VARCHAR[] AS harms, -- The tasks on which the search saw it harm.
    item ->> '$.confirmation.verdict' AS verdict, -- From fresh calls. Null when it was not put to that test.
    (item ->> '$.confirmation.difference')::DOUBLE AS difference, -- The score with it minus the score without it, on those calls, which are of the tasks that it seemed to move.
    (item ->> '$.confirmation.p')::DOUBLE AS p, -- Adjusted by Holm over the items and measures that were tested.
    (item ->> 'kept')::BOOLEAN AS kept, -- Whether the proposal keeps it.
    coalesce(item ->> 'other_measures', '[]') AS other_measures -- What it does to harm and to named checks: a JSON list, as in `report --json`. The other columns are of the score.
FROM (
    SELECT wave_id, unnest(arg_max(content, written) -> '$.items[*]') AS item
    FROM raw.notes WHERE topic = 'ablation' GROUP BY wave_id
)
