"""The health check: the gates, and no cell."""

from prefect import State, flow

from ctxlab.execution.session import no_wave
from ctxlab.flows.lineage import announce, final_state
from ctxlab.gates.chain import pass_gates
from ctxlab.store.store import Store
from ctxlab.tasks.freeze import freeze


@flow(name="ctxlab-health", persist_result=False)
async def health(experiment: str, data: str | None = None) -> State:
    """Prove that an experiment's contexts would reach its readers."""
    async with no_wave(Store(data), await freeze(experiment)) as run:
        await announce(run)
        await pass_gates(run, wait=0)
    return final_state(run)
