"""The wave: freeze, gates, cells, report."""

from contextlib import AbstractAsyncContextManager

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from ctxlab.execution.run import Run, new_wave, same_wave
from ctxlab.execution.stages import stages
from ctxlab.experiment.durations import seconds
from ctxlab.flows.flow_run import announce, final_state
from ctxlab.flows.request import FromCommand, WaveRequest
from ctxlab.flows.sending import sending
from ctxlab.gates.chain import pass_gates
from ctxlab.store.store import Store
from ctxlab.tasks.freeze import freeze
from ctxlab.tasks.report import report


@flow(name="ctxlab-wave", persist_result=False)
async def wave(
    experiment: str,
    data: str | None = None,
    reuse: bool = False,
    wait: str = "0s",
    dask: str | None = None,
    request: FromCommand = None,
) -> State:
    """Run an experiment as a new wave."""
    store, request = Store(data), request or WaveRequest()
    plan = await freeze(experiment, quote(request.plan))  # type: ignore[call-overload]
    opening = new_wave(store, plan, reuse, request.parent, flow_run.id)
    return await _carry_out(opening, store, wait, dask, request)


@flow(name="ctxlab-rerun", persist_result=False)
async def rerun(
    wave: str | None = None,
    data: str | None = None,
    wait: str = "0s",
    dask: str | None = None,
    request: FromCommand = None,
) -> State:
    """Send a wave's error, undelivered and pending cells, from its frozen plan."""
    store, request = Store(data), request or WaveRequest()
    return await _carry_out(same_wave(store, wave, flow_run.id), store, wait, dask, request)


async def _carry_out(
    opening: AbstractAsyncContextManager[Run],
    store: Store,
    wait: str,
    dask: str | None,
    request: WaveRequest,
) -> State:
    patience = seconds(wait)
    async with opening as run:
        await announce(run, request)
        while run.scorer.due:
            clearances = await pass_gates(run, patience)  # or the run ends here, refused
            async with sending(run, clearances, dask) as send:
                for cells in stages(run, store):
                    await send(cells)
            if not (patience and run.resume_after_outage(store)):
                break
    if run.work.wave_id and not run.refusal:
        request.report = await report(store, run.work.wave_id)
    return final_state(run)
