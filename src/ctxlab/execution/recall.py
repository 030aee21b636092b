"""Earlier valid calls that stand in for new ones, so that nothing paid for is sent twice."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ctxlab.core.outcome import Outcome
from ctxlab.experiment.readers import spec_type
from ctxlab.store.waves import RERUN_TAKES, rows

_VALID = "delivered AND kind <> 'canary'"


class Answer(NamedTuple):
    """A delivered attempt, not yet graded."""

    outcome: Outcome
    proof: str | None
    reused: bool


@dataclass
class Recall:
    ungraded: dict[str, Answer] = field(default_factory=dict)
    """What was delivered and answered before its grader crashed, by cell."""
    own: dict[tuple[str, str], Mapping[str, Any]] = field(default_factory=dict)
    """Calls of this wave whose cell was left unfinished, by cell and request digest."""
    earlier: dict[tuple[str, str, int, str], list[Mapping[str, Any]]] = field(default_factory=dict)
    """Calls of other waves, by request digest, weights digest, repeat and server."""

    def take(
        self, request_digest: str, pin: str, repeat: int, server: str
    ) -> Mapping[str, Any] | None:
        """Each stands in once: two arms that shared a reply would seem free of noise."""
        found = self.earlier.get((request_digest, pin, repeat, server))
        return found.pop() if found else None


def unfinished_calls(db: DuckDBPyConnection, wave_id: str) -> Recall:
    found = rows(
        db,
        f"SELECT * EXCLUDE (request) FROM raw.calls WHERE wave_id = $1 AND {_VALID} AND cell_id IN "
        "(SELECT cell_id FROM cells WHERE wave_id = $1 AND list_contains($2, status))",
        wave_id,
        list(RERUN_TAKES),
    )
    crashed = db.execute(
        "SELECT cell_id, reply, coalesce(facts, '{}'), proof, reused FROM cells "
        "WHERE wave_id = ? AND status = 'error' AND reply IS NOT NULL",
        [wave_id],
    ).fetchall()
    ungraded = {
        cell: Answer(Outcome(reply, facts=json.loads(facts)), proof, reused)
        for cell, reply, facts, proof, reused in crashed
    }
    return Recall(ungraded, {(call["cell_id"], call["request_digest"]): call for call in found})


def reusable_calls(db: DuckDBPyConnection, bundles: list[str]) -> Recall:
    """The earliest is taken first, so that a result cannot be improved by trying again."""
    recall = Recall()
    servers = {
        (wave_id, name): spec_type(spec["use"]).model_validate(spec).server
        for wave_id, readers in db.execute(
            "SELECT wave_id, plan -> 'readers' FROM raw.waves WHERE plan IS NOT NULL"
        ).fetchall()
        for name, spec in json.loads(readers).items()
    }
    for call in rows(
        db,
        f"SELECT * EXCLUDE (request) FROM raw.calls WHERE {_VALID} AND reused_from IS NULL "
        "AND (bundle_digest IS NULL OR bundle_digest IN (SELECT unnest($1))) ORDER BY written DESC",
        bundles,
    ):
        server = servers[call["wave_id"], call["reader"]]
        key = call["request_digest"], call["model_digest"], call["repeat"], server
        recall.earlier.setdefault(key, []).append(call)
    return recall
