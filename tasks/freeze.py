"""The freeze task."""

from pathlib import Path

from prefect import task

from ctxlab.experiment.freeze import freeze_file
from ctxlab.experiment.plan import Plan


@task(task_run_name="freeze", persist_result=False)
async def freeze(experiment: str, frozen: Plan | None) -> Plan:
    """Read every file that the experiment names, once, into a hashed plan."""
    return frozen or freeze_file(Path(experiment))
