"""Queries for one experiment's waves over time."""

import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab.errors import InputError
from ctxlab.store.waves import Rows, Wave, find_wave, rows

_CHOSEN = "wave_id IN (SELECT unnest($1))"
_UNIT = "coalesce('family ' || nullif(t.family, ''), 'task ' || task)"


def waves_named(db: DuckDBPyConnection, name: str) -> Rows:
    """Return the waves of this name, the latest last. A study's steps are left out."""
    query = """
    SELECT wave_id AS wave, started_at, status FROM waves
    WHERE name = ? AND parent_wave_id IS NULL ORDER BY started_at
    """
    return rows(db, query, name)


def other_wave(db: DuckDBPyConnection, wave: Wave, wanted: str) -> Wave:
    """Return the wave with this id, or the latest completed one of this name before `wave`."""
    found = find_wave(db, wanted)
    if found.id == wanted == wave.id:
        raise InputError(f"Wave {wave.id} cannot be compared with itself. Name an earlier one.")
    if found.id == wanted or found.name != wave.name:
        return found
    earlier = [
        row["wave"]
        for row in waves_named(db, wanted)
        if row["started_at"] < wave.started_at and row["status"] == "completed"
    ]
    if not earlier:
        raise InputError(f'No completed wave called "{wanted}" came before {wave.id}.')
    return find_wave(db, earlier[-1])


def arm_scores(db: DuckDBPyConnection, wave_ids: list[str]) -> Rows:
    """Return each wave's arms, with the mean over units that a report gives."""
    query = f"""
    WITH by_task AS (
        SELECT wave_id, reader, condition, task, t.control, {_UNIT} AS unit,
            avg(score) FILTER (status IN ('graded', 'unparsed') AND NOT t.control) AS score,
            count(*) FILTER (reused) AS reused
        FROM cells JOIN raw.tasks t USING (wave_id, task) WHERE {_CHOSEN} GROUP BY ALL
    ), by_unit AS (
        SELECT wave_id, reader, condition, unit, avg(score) AS score, count(score) AS tasks,
            sum(reused) AS reused
        FROM by_task GROUP BY ALL
    )
    SELECT wave_id, reader, condition, avg(score) AS score, sum(tasks)::INT AS tasks,
        sum(reused)::INT AS reused
    FROM by_unit GROUP BY ALL ORDER BY reader, condition
    """
    return rows(db, query, wave_ids)


def fresh_scores(db: DuckDBPyConnection, wave_ids: list[str]) -> pd.DataFrame:
    """Return a score for each wave, reader, condition and unit, from replies that are not reused.

    Scores with the same `key` measure the same thing: the same prompts and truths, graded the same
    way, over as many cells. A reply that was cut off counts as 0, or a model that began to ramble
    would go unseen.
    """
    query = f"""
    WITH graded_by AS (
        SELECT wave_id, plan -> 'graders' AS versions, [
            (it ->> 'grader') || (it ->> 'arguments') || (it ->> 'negated')
            FOR it IN coalesce(json_extract(design, '$.checks[*]'), [])
            IF (it ->> 'must_pass') = 'true'
        ] AS must_pass,
        len([
            it FOR it IN coalesce(json_extract(design, '$.checks[*]'), [])
            IF (it ->> 'must_pass') = 'true' AND (it ->> 'grader') = 'judge'
        ]) > 0 AS judge_must_pass,
        [plan ->> '$.judge.use', weights, settings ->> 'rubric'] AS judge
        FROM raw.waves LEFT JOIN (
            SELECT wave_id, arg_min(model_digest, written) AS weights
            FROM raw.gates WHERE reader = 'judge' AND passed GROUP BY ALL
        ) USING (wave_id) WHERE {_CHOSEN}
    ), by_task AS (
        SELECT wave_id, reader, condition, task, {_UNIT} AS unit,
            hash(task, t.prompt, t.expected, t.harmful, t.grader, must_pass) AS content,
            hash(if(t.grader = 'judge' OR judge_must_pass, judge, NULL)) AS judged_by,
            versions ->> ('/' || replace(replace(t.grader, '~', '~0'), '/', '~1')) AS version,
            avg(coalesce(score, 0)) AS score, count(*) AS cells
        FROM cells JOIN raw.tasks t USING (wave_id, task) JOIN graded_by USING (wave_id)
        WHERE status IN ('graded', 'unparsed', 'cut_off') AND NOT reused AND NOT t.control
        GROUP BY ALL
    )
    SELECT wave_id, reader, condition, bit_xor(hash(content, version, judged_by, cells)) AS key,
        avg(score) AS score
    FROM by_task GROUP BY wave_id, reader, condition, unit ORDER BY key
    """
    return db.execute(query, [wave_ids]).df()
