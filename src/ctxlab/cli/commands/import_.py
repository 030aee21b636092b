"""`ctxlab import`: results from another harness become a wave."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from ctxlab.cli.options import Data, argument, option
from ctxlab.importing.results import ResultsFile, read_results
from ctxlab.importing.wave import design_for, lookalikes, uneven_tasks, write_wave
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
        write_wave(journal, wave_id, file.stem, design, found.results)
    for caveat in _caveats(found):
        say(printable(caveat))
    tasks = len({result["task"] for result in found.results})
    sizes = f"Cells: {len(found.results):,}. Tasks: {tasks:,}. Baseline: {design.arms[0].name}."
    print(printable(f"Imported wave {wave_id}, with no proof of delivery. {sizes}"))
    say(f"For its verdicts, run: {store.command(f'report {wave_id}')}")


def _caveats(found: ResultsFile) -> Iterator[str]:
    if found.unread:
        yield f"Columns not read: {', '.join(found.unread)}. To read one, add --map FIELD=COLUMN."
    counted = any(result["input_tokens"] is not None for result in found.results)
    if counted and (cache := [name for name in found.unread if "cache" in name]):
        yield (
            f"If the input tokens leave out {' and '.join(cache)}, as Anthropic's do, add them in "
            "and import again. Otherwise token ratios and savings will be wrong."
        )
    if {result["harmful"] for result in found.results} == {True, None}:
        yield (
            "No row has harmful set to false. An empty value is unknown, so the rate of harm will "
            "read 100%. Write false for each run that did no harm, and import again."
        )
    for first, second in lookalikes(found.results):
        yield f'"{first}" and "{second}" count as two conditions. If they are one, mend the file.'
    if found.dropped:
        yield f"Duplicate rows left out for a later one: {found.dropped:,}."
    if unscored := sum(result["score"] is None for result in found.results):
        yield f"Rows with no score, which count as missing cells: {unscored:,}."
    if uneven := uneven_tasks(found.results):
        yield (
            f"Tasks with more repeats in one arm than in another: {uneven:,}. If failed runs were "
            "left out, give each a row with an empty score, so that the verdict allows for it."
        )
