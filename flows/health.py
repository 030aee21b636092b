"""The health check: the gates, and no cell."""

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from ctxlab.execution.run import gates_only
from ctxlab.flows.flow_run import announce, final_state
from ctxlab.flows.request import FromCommand, WaveRequest
from ctxlab.gates.chain import pass_gates
from ctxlab.store.store import Store
from ctxlab.tasks.freeze import freeze


@flow(name="ctxlab-health", persist_result=False)
async def health(experiment: str, data: str | None = None, request: FromCommand = None) -> State:
    """Prove that an experiment's contexts would reach its readers."""
    request = request or WaveRequest()
    plan = await freeze(experiment, quote(request.plan))  # type: ignore[call-overload]
    async with gates_only(Store(data), plan, flow_run.id) as run:
        await announce(run, request)
        await pass_gates(run, wait=0)
    return final_state(run)
