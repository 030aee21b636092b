"""The gates in order, for every reader, and the wait in front of them."""

import time

from prefect import State

from ctxlab.core.check import JUDGE
from ctxlab.errors import RefusedError
from ctxlab.execution.run import Run
from ctxlab.execution.sender import Clearance, Sender
from ctxlab.gates.bundle import bundle
from ctxlab.gates.identity import identity
from ctxlab.gates.judge import judge
from ctxlab.gates.lock import lock
from ctxlab.gates.marker import marker
from ctxlab.progress import say

GATES = {"identity": identity, "lock": lock, "marker": marker, "bundle": bundle, "judge": judge}
LONGEST_PAUSE = 60
"""Seconds between tries, at most."""


async def pass_gates(run: Run, wait: float) -> dict[str, Clearance]:
    """A clearance for every reader. Raises RefusedError if `wait` seconds bring none."""
    deadline, pause = time.monotonic() + wait, 1.0
    while True:
        results = {reader: await clear(run.sender, reader) for reader in run.sender.readers}
        clearances = {k: v for k, v in results.items() if isinstance(v, Clearance)}
        if len(clearances) == len(results):
            if run.work.plan.judge:  # it grades here, even where workers send the cells
                run.sender.judge_clearance = clearances.pop(JUDGE)
            return clearances
        cause = "\n".join(result for result in results.values() if isinstance(result, str))
        if (left := deadline - time.monotonic()) <= 0:
            raise RefusedError(cause)
        run.mark("waiting", cause)
        pause = min(pause * 2, LONGEST_PAUSE, left)
        say(f"{cause}\nHolding at the gate. The next try is in {pause:.0f} s.")
        if await run.limits.stopped_within(pause):
            raise RefusedError(cause)


async def clear(sender: Sender, reader: str, *, as_tasks: bool = True) -> Clearance | str:
    """Each gate takes the clearance of the one before, which draws the edges in Prefect."""
    clearance = Clearance(reader=reader, marker=sender.jobs.marker)
    for name in sender.gates_for(reader):
        gate = GATES[name]
        result = await (gate(sender, clearance) if as_tasks else gate.fn(sender, clearance))
        if isinstance(result, State):
            return result.message or ""
        clearance = result
    say(f"Gates passed for {reader}: {', '.join(clearance.gates)}")
    return clearance
