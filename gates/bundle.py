"""The bundle canary."""

from ctxlab.execution.canary import send_canary
from ctxlab.execution.run import Run
from ctxlab.gates.gate import gate


@gate
async def bundle(run: Run, name: str) -> str:
    """Each condition's largest frozen bundle, sent with a trivial question, arrives intact."""
    canaries = run.jobs.bundle_canaries()
    for condition, job in canaries.items():
        tokens = run.plan.tokens[job.block.bundle.digest]
        what = f'The bundle of "{condition}" (about {tokens:,} tokens)'
        await send_canary(run, name, job, what)
    return f"The largest bundle of each condition arrived intact ({len(canaries)} sent)."
