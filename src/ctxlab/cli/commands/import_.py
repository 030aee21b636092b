"""`ctxlab import`: results from another harness become a wave."""

from pathlib import Path
from typing import Annotated, Literal

from ctxlab.cli.options import Data, argument, option
from ctxlab.importing.results import read_results
from ctxlab.importing.wave import caveats, design_for, write_wave
from ctxlab.progress import say
from ctxlab.store.store import Store
from ctxlab.store.waves import new_wave_id
from ctxlab.text import printable


def command(
    file: Annotated[
        Path, argument("CSV, TSV, XLSX, JSON Lines or YAML, with task, condition and score.")
    ],
    maps: Annotated[
        list[str] | None,
        option(
            "FIELD=COLUMN",
            "Read a field from another column, as in score=passed. Give one for each field.",
            "--map",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        option(
            "NAME", 'The condition to compare with. Default: "none" or "baseline", else the first.'
        ),
    ] = None,
    keep: Annotated[
        Literal["last"] | None, option("last", "Of duplicate rows for a cell, keep the last.")
    ] = None,
    data: Data = None,
) -> None:
    """Make a wave of results from another harness."""
    found = read_results(file, maps or (), keep_last=keep == "last")
    design = design_for(found.results, baseline)
    store, wave_id = Store(data), new_wave_id()
    with store.journal() as journal:
        write_wave(journal, wave_id, file.stem, design, found)
    for caveat in caveats(found):
        say(printable(caveat))
    tasks = len({result["task"] for result in found.results})
    sizes = f"Cells: {len(found.results):,}. Tasks: {tasks:,}. Baseline: {design.arms[0].name}."
    print(printable(f"Imported wave {wave_id}, with no proof of delivery. {sizes}"))
    say(f"For its verdicts, run: {store.command(f'report {wave_id}')}")
