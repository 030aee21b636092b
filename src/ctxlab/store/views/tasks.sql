-- A task as it was frozen for a wave.
SELECT
    wave_id, -- The wave.
    task, -- The task's id.
    family, -- Shared by tasks that are not independent. Null for a task that stands alone.
    prompt, -- What the reader is asked.
    expected, -- The truth that the grader holds.
    harmful, -- The answer that counts as harmful.
    grader, -- The grader's name.
    control, -- True for a negative control, which stays out of every effect.
    columns -- The task file's other columns, as JSON.
FROM raw.tasks SEMI JOIN raw.waves USING (wave_id)
