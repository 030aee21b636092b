"""`ctxlab waves`."""

from ctxlab.cli.options import Data
from ctxlab.reporting.rows import print_table
from ctxlab.store.store import Store
from ctxlab.store.waves import list_waves


def command(data: Data = None) -> None:
    """List the waves, the latest last."""
    with Store(data).read() as db:
        names, found = list_waves(db)
    shown = None if any(row[-1] for row in found) else -1
    print_table(names[:shown], [row[:shown] for row in found])
