"""The gates in order, for every reader, and the wait in front of them."""

import time

from prefect.states import State

from ctxlab.execution.run import Clearance, Run
from ctxlab.gates.bundle import bundle
from ctxlab.gates.identity import identity
from ctxlab.gates.lock import lock
from ctxlab.gates.marker import marker
from ctxlab.progress import say

GATES = {"identity": identity, "lock": lock, "marker": marker, "bundle": bundle}
LONGEST_PAUSE = 60
"""Seconds between tries, at most."""


async def pass_gates(run: Run, wait: float) -> dict[str, Clearance] | None:
    """A clearance for every reader, or else None, with the cause in `run.refusal`."""
    deadline, pause = time.monotonic() + wait, 1.0
    while True:
        results = {reader: await _clear(run, reader) for reader in run.readers}
        clearances = {k: v for k, v in results.items() if isinstance(v, Clearance)}
        if len(clearances) == len(results):
            return clearances
        cause = "\n".join(result for result in results.values() if isinstance(result, str))
        if (left := deadline - time.monotonic()) <= 0:
            break
        run.mark("waiting", cause)
        pause = min(pause * 2, LONGEST_PAUSE, left)
        say(f"{cause}\nHolding at the gate. The next try is in {pause:.0f} s.")
        if await run.brake.applied_within(pause):
            break
    run.refusal = cause
    return None


async def _clear(run: Run, reader: str) -> Clearance | str:
    """Each gate takes the clearance of the one before, which draws the edges in Prefect."""
    clearance = Clearance(reader=reader, marker=run.jobs.marker)
    for name in run.gates_for(reader):
        result = await GATES[name](run, clearance)
        if isinstance(result, State):
            return result.message or ""
        clearance = result
    say(f"Gates passed for {reader}: {', '.join(clearance.gates)}")
    return clearance
