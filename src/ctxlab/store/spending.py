"""What a wave was billed for: its cells, and also its canaries, probes and failed tries."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

_WITH_STEPS = "wave_id IN (SELECT wave_id FROM raw.waves WHERE $1 IN (wave_id, parent_wave_id))"
_TOTALS = f"""
SELECT
    sum(input_tokens)::BIGINT, sum(output_tokens)::BIGINT, sum(cost),
    coalesce(sum(input_tokens + coalesce(output_tokens, 0)) FILTER (kind = 'canary'), 0)::BIGINT,
    count(*) FILTER (finish IS NOT NULL AND input_tokens IS NULL),
    coalesce(list(DISTINCT reader) FILTER (input_tokens IS NOT NULL AND cost IS NULL), [])
FROM (
    SELECT input_tokens, output_tokens, cost, kind, finish, reader
    FROM raw.calls WHERE {_WITH_STEPS} AND reused_from IS NULL
    UNION ALL BY NAME -- an import has no calls
    SELECT input_tokens, output_tokens, cost FROM raw.attempts WHERE {_WITH_STEPS}
)
"""
_PROBES = """
SELECT c.reader, c.condition, sum(k.input_tokens + coalesce(k.output_tokens, 0))::BIGINT
FROM raw.calls k JOIN raw.cells c USING (wave_id, cell_id, reader)
WHERE wave_id = ? AND kind = 'canary' AND input_tokens IS NOT NULL GROUP BY ALL
"""


@dataclass(frozen=True)
class Spent:
    """A total is None where nothing of it is known."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    proof_tokens: int
    """The part that went on gates and probes."""
    uncounted_calls: int
    unpriced_readers: list[str]
    probe_tokens: dict[tuple[str, str], int]
    """By reader and condition. The gates' canaries belong to no condition."""


def spent_on(db: DuckDBPyConnection, wave_id: str) -> Spent:
    """Return the bill, with that of a study's steps. A call that was reused cost nothing."""
    ((tokens_in, tokens_out, cost, proof, uncounted, unpriced),) = db.execute(
        _TOTALS, [wave_id]
    ).fetchall()
    probes = {(reader, arm): n for reader, arm, n in db.execute(_PROBES, [wave_id]).fetchall()}
    unpriced = sorted(filter(None, unpriced))
    return Spent(tokens_in, tokens_out, cost, proof, uncounted, unpriced, probes)
