"""The latest A/A calibration of a reader: a wave with a `{same_as: …}` condition."""

import json
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from ctxlab.analysis.power import Measured, measure
from ctxlab.readers.spec import ReaderSpec
from ctxlab.store.frames import cell_frame, design_of

_WAVES = """
SELECT wave_id, plan -> 'readers' FROM raw.waves
WHERE list_contains(design ->> '$.arms[*].role', 'calibration') AND plan IS NOT NULL
ORDER BY written DESC
"""


@dataclass(frozen=True)
class Calibration:
    wave_id: str
    noise: Measured
    repeats: int


def latest_calibration(
    db: DuckDBPyConnection, spec: ReaderSpec, repeats: int
) -> Calibration | None:
    """Return the latest one of this model and temperature, whatever the reader was called.

    Repeats beyond the plan's are left out: averaging them would hide noise that it will have.
    """
    wanted = spec.use, spec.options.get("temperature")
    for wave_id, readers in db.execute(_WAVES).fetchall():
        for name, used in json.loads(readers).items():
            if (used["use"], used["options"].get("temperature")) != wanted:
                continue
            cells, design = cell_frame(db, wave_id), design_of(db, wave_id)
            if noise := measure(cells[cells["repeat"] < repeats], design, name):
                return Calibration(wave_id, noise, min(repeats, design.repeats))
    return None
