"""An ablation's findings in the store, as notes on its parent wave. The latest one stands."""

from duckdb import DuckDBPyConnection

from ctxlab.ablation.findings import TOPIC, Ablation
from ctxlab.store.store import Store


def record(store: Store, wave_id: str, found: Ablation | None) -> None:
    """A note without findings says that the ablation has begun."""
    content = found and found.model_dump(mode="json")
    with store.journal() as journal:
        journal.append("notes", {"wave_id": wave_id, "topic": TOPIC, "content": content})


def proposed_digests(db: DuckDBPyConnection) -> set[str]:
    """Of every text that an ablation in this store has proposed."""
    found = db.execute(
        "SELECT DISTINCT render_digest FROM raw.cells JOIN raw.waves USING (wave_id) "
        "WHERE parent_wave_id IS NOT NULL AND ends_with(name, '-proposal') "
        "AND condition = (design ->> '$.arms[1].name')"
    )
    return {digest for (digest,) in found.fetchall()}
