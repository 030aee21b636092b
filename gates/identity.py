"""The identity gate."""

from ctxlab.errors import RefusedError
from ctxlab.execution.sender import Sender
from ctxlab.gates.gate import gate


@gate
async def identity(sender: Sender, name: str) -> str:
    """The reader answers, with the weights that the wave is pinned to. No inference."""
    reader, wanted = sender.readers[name], sender.plan.readers[name].digest
    digest = await reader.identify()
    if digest is None:
        reader.pin = reader.pin or wanted
        return "The reader answers. It has no weights digest, so the name in its replies is pinned."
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


def _bare(digest: str) -> str:
    return digest.lower().removeprefix("sha256:")
