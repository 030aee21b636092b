"""The bundle canary."""

from ctxlab.execution.sender import Sender
from ctxlab.gates.gate import gate


@gate
async def bundle(sender: Sender, name: str) -> str:
    """Each condition's largest frozen bundle, sent with a trivial question, arrives intact."""
    canaries = sender.jobs.bundle_canaries()
    for condition, job in canaries.items():
        tokens = sender.plan.tokens.get(job.block.bundle.digest)
        what = f'The bundle of "{condition}" (about {tokens or 0:,} tokens)'
        what = what if tokens else f'The canary of "{condition}"'
        await sender.send_canary(name, job, what)
    return f"The largest bundle of each condition arrived intact ({len(canaries)} sent)."
