"""Joining a run to its Prefect flow run, at its start and at its end."""

from contextlib import suppress

from httpx import HTTPError
from prefect import State, get_client
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from ctxlab.execution.handover import handover
from ctxlab.execution.run import Run
from ctxlab.progress import say


async def announce(run: Run) -> None:
    """The flow run is named after the wave, and the wave records the flow run's id."""
    handover().run, run.flow_run_id = run, flow_run.id
    name, wave_id = run.plan.settings.name, run.work.wave_id
    run.mark("waiting")
    with suppress(HTTPError):  # no wave should fail for want of a name
        async with get_client() as client:
            await client.set_flow_run_name(flow_run.id, f"{name} · {wave_id or 'check'}")
    if wave_id:
        say(f"Wave {wave_id}: {run.due:,} cells to send, plan {run.plan.digest[:12]}")


def final_state(run: Run) -> State:
    """A flow that returned anything but a failed state would show as Completed."""
    if run.refusal:
        return Failed(name="Refused", message=run.refusal)
    if run.due:
        message = f"{run.due:,} cells need a rerun. {run.brake.reason or ''}"
        return Failed(name="Incomplete", message=message.strip())
    return Completed()
