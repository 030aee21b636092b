"""A gate's live call."""

from ctxlab.errors import RefusedError
from ctxlab.execution.log import CallLog
from ctxlab.execution.run import Run
from ctxlab.readers.reader import Call, CallFailedError, Job


async def send_canary(run: Run, name: str, job: Job, what: str) -> Call:
    """Raises RefusedError, with the cause and the fix, unless its receipt passes."""
    reader = run.readers[name]
    try:
        return await reader.canary(job, CallLog(run, name))
    except CallFailedError as failure:
        cause = str(failure).rstrip(".")
        raise RefusedError(f"{what} failed ({cause}). {reader.fix(failure)}") from None
