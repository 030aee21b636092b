"""Starting a flow from a command. Prefect is imported late, while the servers come up."""

from ctxlab.errors import RefusedError
from ctxlab.execution.run import Run
from ctxlab.experiment.durations import seconds
from ctxlab.experiment.plan import Plan
from ctxlab.flows.request import WaveRequest
from ctxlab.flows.runner import run_flow
from ctxlab.reporting.report import Report, load_report
from ctxlab.store.resume import stored_plan
from ctxlab.store.store import Store
from ctxlab.store.waves import find_wave


def run_wave(
    plan: Plan,
    store: Store,
    *,
    reuse: bool = False,
    parent: str | None = None,
    wait: str = "0s",
    dask: str | None = None,
) -> Report:
    """Raises RefusedError if a gate refuses."""
    seconds(wait)
    request, options = WaveRequest(plan, parent), {"reuse": reuse, "wait": wait, "dask": dask}
    run = run_flow("wave.wave", request, store, experiment=str(plan.source), **options)
    return _outcome(run, request, store)


def rerun_wave(
    wanted: str | None, store: Store, *, wait: str = "0s", dask: str | None = None
) -> Report:
    seconds(wait)
    with store.read() as db:
        wave = find_wave(db, wanted)
        plan = stored_plan(db, wave.id)
    if wave.status == "completed":
        return stored_report(store, wave.id)
    with store.hold(wave.id):  # say at once if another process has it
        request = WaveRequest(plan)
    run = run_flow("wave.rerun", request, store, wave=wave.id, wait=wait, dask=dask)
    return _outcome(run, request, store)


def check_gates(plan: Plan, store: Store) -> Run:
    run = run_flow("health.health", WaveRequest(plan), store, experiment=str(plan.source))
    if run.refusal:
        raise RefusedError(f"{run.refusal}\nThen run `ctxlab check` again.")
    if run.limits.stop_reason:
        raise RefusedError(f"The check did not finish. {run.limits.stop_reason}")
    return run


def _outcome(run: Run, request: WaveRequest, store: Store) -> Report:
    wave_id = run.work.wave_id
    assert wave_id
    if run.refusal:
        raise RefusedError(
            f"{run.refusal}\nNo cell was sent. If you mend the server, go on with: "
            f"{store.command(f'rerun {wave_id}')}\n"
            "If you change the experiment or the model, start a new wave with `ctxlab run`."
        )
    return request.report or stored_report(store, wave_id)


def stored_report(store: Store, wave_id: str) -> Report:
    with store.read() as db:
        return load_report(db, wave_id, command_line=store.command)
