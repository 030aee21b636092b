"""The wave: freeze, gates, cells, report."""

from contextlib import AbstractAsyncContextManager

from prefect import State, flow

from ctxlab.execution.handover import handover
from ctxlab.execution.run import Run
from ctxlab.execution.session import new_wave, same_wave, take_up_again
from ctxlab.execution.stages import stages
from ctxlab.experiment.durations import seconds
from ctxlab.flows.lineage import announce, final_state
from ctxlab.flows.sending import sender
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
) -> State:
    """Run an experiment as a new wave."""
    store, plan = Store(data), await freeze(experiment)
    return await _carry_out(new_wave(store, plan, reuse, handover().parent), store, wait, dask)


@flow(name="ctxlab-rerun", persist_result=False)
async def rerun(
    wave: str | None = None, data: str | None = None, wait: str = "0s", dask: str | None = None
) -> State:
    """Send a wave's error, undelivered and pending cells, from its frozen plan."""
    store = Store(data)
    return await _carry_out(same_wave(store, wave), store, wait, dask)


async def _carry_out(
    opening: AbstractAsyncContextManager[Run], store: Store, wait: str, dask: str | None
) -> State:
    patience = seconds(wait)
    async with opening as run:
        await announce(run)
        while run.due:
            clearances = await pass_gates(run, patience)  # or the run ends here, refused
            async with sender(run, clearances, dask) as send:
                for cells in stages(run, store):
                    await send(cells)
            if not (patience and take_up_again(run, store)):
                break
    if run.work.wave_id and not run.refusal:
        await report(store, run.work.wave_id)
    return final_state(run)
