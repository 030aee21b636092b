-- A person's label for a cell, from `review --sample` or an import. It never replaces the score.
SELECT
    n.wave_id, -- The wave.
    n.cell_id, -- The cell.
    c.task, -- The task's id.
    c.condition, -- The condition's name.
    c.reader, -- The reader's name.
    c.score, -- The judge's or grader's, from 0 to 1.
    n.label, -- The person's, from 0 to 1.
    n.reviewer, -- Who gave it. Null for an imported one.
    n.seconds -- How long it took them.
FROM (
    SELECT
        wave_id, content ->> 'cell_id' AS cell_id, (content ->> 'label')::DOUBLE AS label,
        content ->> 'reviewer' AS reviewer, (content ->> 'seconds')::DOUBLE AS seconds, written
    FROM raw.notes WHERE topic = 'label'
    QUALIFY row_number() OVER (PARTITION BY wave_id, cell_id ORDER BY written DESC) = 1
) n
JOIN cells c USING (wave_id, cell_id)
