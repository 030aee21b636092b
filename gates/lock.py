"""The lock gate, for agents only."""

from ctxlab.execution.run import Run
from ctxlab.gates.gate import gate
from ctxlab.readers.reader import Sandboxed


@gate
async def lock(run: Run, name: str) -> str:
    """Each rule of the sandbox is tried from inside, and holds."""
    reader = run.readers[name]
    assert isinstance(reader, Sandboxed)
    return await reader.check_lock()
