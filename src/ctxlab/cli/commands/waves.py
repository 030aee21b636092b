"""`ctxlab waves`."""

from ctxlab.cli.options import Data
from ctxlab.reporting.rows import print_table
from ctxlab.store.store import Store
from ctxlab.store.waves import RERUN_TAKES

_WAVES = """
SELECT
    wave_id AS wave, name, any_value(w.status) AS status,
    count(cell_id) AS cells, count(*) FILTER (list_contains(?, c.status)) AS "to rerun",
    strftime(started_at, '%Y-%m-%d %H:%M') AS "started (UTC)", parent_wave_id AS parent
FROM waves w LEFT JOIN cells c USING (wave_id)
GROUP BY wave_id, name, started_at, parent_wave_id ORDER BY started_at
"""


def command(data: Data = None) -> None:
    """List the waves, the latest last."""
    with Store(data).read() as db:
        found = db.execute(_WAVES, [list(RERUN_TAKES)]).fetchall()
        names = [column[0] for column in db.description]
    shown = None if any(row[-1] for row in found) else -1
    print_table(names[:shown], [row[:shown] for row in found])
