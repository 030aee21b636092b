"""The identity gate."""

from ctxlab.errors import RefusedError
from ctxlab.execution.sender import Sender
from ctxlab.gates.gate import gate


@gate
async def identity(sender: Sender, name: str) -> str:
    """The reader answers, with the weights that the wave is pinned to. No inference."""
    reader, spec = sender.readers[name], sender.specs[name]
    wanted, weights = spec.digest, spec.PINNED == "weights"
    found, fix = ("The weights are", "that model") if weights else ("The code is", "that code")
    digest = await reader.identify()
    if digest is None:
        reader.pin = reader.pin or wanted
        if not weights:
            return "The pipeline is ready. Its code cannot be seen, so it has no version."
        return "The reader answers. It has no weights digest, so the name in its replies is pinned."
    if wanted and not _bare(digest).startswith(_bare(wanted)):
        raise RefusedError(
            f"{found} {digest}, but the experiment pins {wanted}. "
            f'Restore {fix}, or change the reader\'s "digest".'
        )
    if reader.pin not in (None, digest):
        raise RefusedError(
            f"{found} {digest}, but this wave began on {reader.pin}. "
            f"Restore {fix}, or start a new wave."
        )
    reader.pin = digest
    return f"The reader answers, with {spec.PINNED} {digest}."


def _bare(digest: str) -> str:
    return digest.lower().removeprefix("sha256:")
