"""What each gate checks. A check returns what it proved, or raises RefusedError."""

from ctxlab.errors import RefusedError
from ctxlab.execution.log import CallLog
from ctxlab.execution.run import Run
from ctxlab.readers.reader import Call, CallFailedError, Job


async def check_identity(run: Run, name: str) -> str:
    reader, wanted = run.readers[name], run.plan.readers[name].digest
    digest = await reader.identify()
    if digest is None:
        if wanted:
            reader.pin = reader.pin or wanted
        return "The reader answers. It has no weights digest, so its first reply pins its name."
    if wanted and not _bare(digest).startswith(_bare(wanted)):
        raise RefusedError(
            f"The weights are {digest}, but the experiment pins {wanted}. "
            'Restore that model, or change the reader\'s "digest".'
        )
    if reader.pin not in (None, digest):
        raise RefusedError(
            f"The weights are {digest}, but this wave began on {reader.pin}. "
            "Restore that model, or start a new wave."
        )
    reader.pin = digest
    return f"The reader answers, with weights {digest}."


async def check_marker(run: Run, name: str) -> str:
    marked, plain = run.jobs.marker_canaries()
    call = await _canary(run, name, marked, "The call with the marker")
    await _canary(run, name, plain, "The call without the marker")
    assert call.receipt and call.reply
    echoed = "echoed" if run.jobs.marker in call.reply.text else "did not echo"
    return (
        f"{run.jobs.marker} was observed once, and not in a call without it "
        f"(proof: {call.receipt.proof}). The model {echoed} it, which is only a diagnostic."
    )


async def check_bundles(run: Run, name: str) -> str:
    canaries = run.jobs.bundle_canaries()
    for condition, job in canaries.items():
        tokens = run.plan.tokens[job.block.bundle.digest]
        await _canary(run, name, job, f'The bundle of "{condition}" (about {tokens:,} tokens)')
    return f"The largest bundle of each condition arrived intact ({len(canaries)} canaries)."


async def _canary(run: Run, name: str, job: Job, what: str) -> Call:
    reader = run.readers[name]
    try:
        return await reader.canary(job, CallLog(run, name))
    except CallFailedError as failure:
        cause = str(failure).rstrip(".")
        raise RefusedError(f"{what} failed. {cause}. {reader.fix(failure)}") from None


def _bare(digest: str) -> str:
    return digest.lower().removeprefix("sha256:")
