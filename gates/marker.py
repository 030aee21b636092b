"""The marker canary."""

from ctxlab.execution.sender import Sender
from ctxlab.gates.gate import gate
from ctxlab.progress import say


@gate
async def marker(sender: Sender, name: str) -> str:
    """A fresh marker is observed exactly once, and not at all in a call without it."""
    jobs = sender.jobs
    marked, plain = jobs.judge_canaries() if sender.is_judge(name) else jobs.marker_canaries()
    call = await sender.send_canary(name, marked, "The call with the marker")
    await sender.send_canary(name, plain, "The call without the marker")
    assert call.receipt
    if call.receipt.proof == "none":
        return "The pipeline answers. Its model calls cannot be seen (proof: none)."
    echoed = "echoed" if call.reply and sender.jobs.marker in call.reply.text else "did not echo"
    form, adapted = sender.readers[name].form, ""
    if form and form.changes:
        adapted = f" For this wave, requests to {name} go with: {'; '.join(form.changes)}."
        say(adapted.strip())
    return (
        f"{sender.jobs.marker} was observed once, and not in a call without it "
        f"(proof: {call.receipt.proof}). The model {echoed} it, which is only a diagnostic."
        + adapted
    )
