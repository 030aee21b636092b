"""The marker canary."""

from ctxlab.execution.canary import send_canary
from ctxlab.execution.run import Run
from ctxlab.gates.gate import gate
from ctxlab.progress import say


@gate
async def marker(run: Run, name: str) -> str:
    """A fresh marker is observed exactly once, and not at all in a call without it."""
    marked, plain = run.jobs.marker_canaries()
    call = await send_canary(run, name, marked, "The call with the marker")
    await send_canary(run, name, plain, "The call without the marker")
    assert call.receipt
    echoed = "echoed" if call.reply and run.jobs.marker in call.reply.text else "did not echo"
    form, adapted = run.readers[name].form, ""
    if form and form.changes:
        adapted = f" For this wave, requests to {name} go with: {'; '.join(form.changes)}."
        say(adapted.strip())
    return (
        f"{run.jobs.marker} was observed once, and not in a call without it "
        f"(proof: {call.receipt.proof}). The model {echoed} it, which is only a diagnostic."
        + adapted
    )
