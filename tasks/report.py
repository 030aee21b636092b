"""The report task."""

import re

from prefect import task
from prefect.artifacts import acreate_markdown_artifact

from ctxlab.reporting.report import Report, load_report
from ctxlab.reporting.terminal import as_text
from ctxlab.store.store import Store


@task(task_run_name="report", persist_result=False)
async def report(store: Store, wave_id: str) -> Report:
    """Gather the journal into DuckDB, and publish the verdicts as an artifact."""
    with store.read() as db:
        found = load_report(db, wave_id)
    text = as_text(found)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    query = f"SELECT * FROM cells WHERE wave_id = '{wave_id}'"
    markdown = f"{fence}\n{text}{fence}\n\nIts cells in SQL: `{query}`"
    await acreate_markdown_artifact(markdown, key="report", description=f"Wave {wave_id}")
    return found
