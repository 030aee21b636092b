"""Did a context reach the model, and did it help?

`run`, `rerun`, `report` and `sql` are the whole Python interface, with the errors that they raise.
Each takes `data`, the store.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctxlab.errors import CtxlabError, InputError, RefusedError

if TYPE_CHECKING:
    import pandas as pd

__version__ = "0.1.0"
__all__ = ["CtxlabError", "InputError", "RefusedError", "report", "rerun", "run", "sql"]


def run(path: str | Path, *, data: str | Path | None = None) -> dict[str, Any]:
    """Run an experiment as a new wave, and return its report. A refusal raises RefusedError."""
    from ctxlab.experiment.freeze import freeze_file
    from ctxlab.flows.launch import run_wave
    from ctxlab.store.store import Store

    return run_wave(freeze_file(Path(path)), Store(data)).as_json()


def rerun(wave: str | None = None, *, data: str | Path | None = None) -> dict[str, Any]:
    """Send a wave's error, undelivered and pending cells, and return its report."""
    from ctxlab.flows.launch import rerun_wave
    from ctxlab.store.store import Store

    return rerun_wave(wave, Store(data)).as_json()


def report(wave: str | None = None, *, data: str | Path | None = None) -> dict[str, Any]:
    """What `ctxlab report --json` prints."""
    from ctxlab.reporting.report import load_report
    from ctxlab.store.store import Store

    with Store(data).read() as db:
        return load_report(db, wave).as_json()


def sql(query: str, *, data: str | Path | None = None) -> "pd.DataFrame":
    """The answer to a read-only query."""
    from ctxlab.store.query import answer
    from ctxlab.store.store import Store

    with answer(Store(data), query) as result:
        return result.df()
