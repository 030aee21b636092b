"""The lock gate, for agents only."""

from ctxlab.execution.sender import Sender
from ctxlab.gates.gate import gate
from ctxlab.readers.reader import Sandboxed


@gate
async def lock(sender: Sender, name: str) -> str:
    """Each rule of the sandbox is tried from inside, and holds."""
    reader = sender.readers[name]
    assert isinstance(reader, Sandboxed)
    return await reader.check_lock()
