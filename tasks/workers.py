"""What runs on a Dask worker: its own pass through the gates, and then batches."""

from collections import Counter
from typing import Any

import distributed
from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run
from prefect.states import Completed, Failed

from ctxlab.core.cell import Cell
from ctxlab.execution.recall import Recall
from ctxlab.execution.run import Clearance
from ctxlab.execution.station import Station
from ctxlab.execution.wave import Work
from ctxlab.gates.chain import clear


class Outpost(distributed.WorkerPlugin):
    """Carries the plan to every worker, those that join later too. Its name is its queue's."""

    def __init__(self, name: str, work: Work, recall: Recall, flow_run_id: str | None) -> None:
        self.name = name
        self._work, self._recall, self._flow_run_id = work, recall, flow_run_id
        self._station: Station | None = None

    def station(self) -> Station:
        if self._station is None:
            queue = distributed.Queue(self.name, client=distributed.get_client())  # type: ignore[no-untyped-call]
            self._station = Station(self._work, self._recall, queue.put)
            self._station.run.flow_run_id = self._flow_run_id
        return self._station

    def halt(self, reason: str) -> None:
        if self._station:
            self._station.halt(reason)

    def teardown(self, worker: Any) -> None:
        if self._station:
            self._station.close()


def halt(name: str, reason: str, dask_worker: Any) -> None:
    dask_worker.plugins[name].halt(reason)


@task(
    task_run_name="gates on {worker} · {after.reader}", cache_policy=NO_CACHE, persist_result=False
)
def worker_gates(outpost: str, after: Clearance, worker: str) -> Clearance | State:
    """Every gate again, from this worker to the endpoint that it will call."""
    station = _station(outpost)
    result = station.do(clear(station.run, after.reader, as_tasks=False))
    return Failed(name="Refused", message=result) if isinstance(result, str) else result


@task(task_run_name="{label}", cache_policy=NO_CACHE, persist_result=False)
def worker_batch(outpost: str, clearance: Clearance, cells: list[Cell], label: str) -> State:
    """Send some cells. `cells.task_run_id` tells which."""
    station = _station(outpost)
    if causes := station.do(station.ask_all(clearance, cells, task_run.id)):
        commonest = (f"{count} × {cause}" for cause, count in Counter(causes).most_common(3))
        return Failed(name="Incomplete", message="\n".join(commonest))
    return Completed()


def _station(name: str) -> Station:
    outpost = distributed.get_worker().plugins[name]
    assert isinstance(outpost, Outpost)
    return outpost.station()
