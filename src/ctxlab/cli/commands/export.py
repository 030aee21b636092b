"""`ctxlab export`: the store's views as Parquet files."""

from pathlib import Path
from typing import Annotated

from ctxlab.cli.options import Data, argument
from ctxlab.reporting.sentences import counted
from ctxlab.store.export import export
from ctxlab.store.store import Store
from ctxlab.store.waves import find_wave
from ctxlab.text import printable


def command(
    folder: Annotated[Path, argument("Where the files go. An earlier export there is replaced.")],
    wave: Annotated[
        str | None, argument("Only this wave and its child waves. Default: every wave.")
    ] = None,
    data: Data = None,
) -> None:
    """Write each SQL view as a Parquet file."""
    with Store(data).read() as db:
        wave_id = None if wave is None else find_wave(db, wave).id
        for file, rows in export(db, folder, wave_id):
            print(printable(f"{file}: {counted(rows, 'row')}"))
