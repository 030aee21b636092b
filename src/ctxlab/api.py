"""The Python interface. `ctxlab` exports these functions."""

from pathlib import Path
from typing import Any

import pandas as pd

from ctxlab.experiment.freeze import freeze_file
from ctxlab.flows.launch import rerun_wave, run_wave
from ctxlab.reporting.report import load_report
from ctxlab.store.query import run_query
from ctxlab.store.store import Store


def run(path: str | Path, *, data: str | Path | None = None) -> dict[str, Any]:
    """Run an experiment as a new wave, and return its report. A refusal raises RefusedError."""
    return run_wave(freeze_file(Path(path)), Store(data)).as_json()


def rerun(wave: str | None = None, *, data: str | Path | None = None) -> dict[str, Any]:
    """Send a wave's error, undelivered and pending cells, and return its report."""
    return rerun_wave(wave, Store(data)).as_json()


def report(wave: str | None = None, *, data: str | Path | None = None) -> dict[str, Any]:
    """What `ctxlab report --json` prints."""
    with Store(data).read() as db:
        return load_report(db, wave).as_json()


def sql(query: str, *, data: str | Path | None = None) -> pd.DataFrame:
    """The answer to a read-only query."""
    with run_query(Store(data), query) as result:
        return result.df()
