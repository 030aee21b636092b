"""What runs on a Dask worker: its own pass through the gates, and then batches."""

from collections import Counter
from typing import Any

import distributed
from prefect import State, task
from prefect.runtime import task_run
from prefect.states import Completed, Failed

from ctxlab.core.cell import Cell
from ctxlab.execution.reuse import ReusableCalls
from ctxlab.execution.sender import Clearance
from ctxlab.execution.wave import Work
from ctxlab.execution.worker import WorkerRun
from ctxlab.gates.chain import clear


class PlanPlugin(distributed.WorkerPlugin):
    """Carries the plan to every worker, those that join later too. Its name is its queue's."""

    def __init__(self, name: str, work: Work, reusable: ReusableCalls) -> None:
        self.name, self._work, self._reusable = name, work, reusable
        self._run: WorkerRun | None = None

    def run(self) -> WorkerRun:
        if self._run is None:
            queue = distributed.Queue(self.name, client=distributed.get_client())  # type: ignore[no-untyped-call]
            self._run = WorkerRun(self._work, self._reusable, queue.put)
        return self._run

    def stop(self, reason: str) -> None:
        if self._run:
            self._run.stop(reason)

    def teardown(self, worker: Any) -> None:
        if self._run:
            self._run.close()


def stop(name: str, reason: str, dask_worker: Any) -> None:
    dask_worker.plugins[name].stop(reason)


@task(task_run_name="gates on {worker} · {after.reader}", persist_result=False)
def worker_gates(plugin: str, after: Clearance, worker: str) -> Clearance | State:
    """Every gate again, from this worker to the endpoint that it will call."""
    run = _worker_run(plugin)
    result = run.wait_for(clear(run.sender, after.reader, as_tasks=False))
    return Failed(name="Refused", message=result) if isinstance(result, str) else result


@task(task_run_name="{label}", persist_result=False)
def worker_batch(plugin: str, clearance: Clearance, cells: list[Cell], label: str) -> State:
    """Send some cells. `cells.task_run_id` tells which."""
    run = _worker_run(plugin)
    if causes := run.wait_for(run.send(clearance, cells, task_run.id)):
        commonest = (f"{count} × {cause}" for cause, count in Counter(causes).most_common(3))
        return Failed(name="Incomplete", message="\n".join(commonest))
    return Completed()


def _worker_run(name: str) -> WorkerRun:
    plugin = distributed.get_worker().plugins[name]
    assert isinstance(plugin, PlanPlugin)
    return plugin.run()
