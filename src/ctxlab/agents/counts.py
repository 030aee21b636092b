"""The second half of `wire` proof for an agent: the provider's count follows the request.

Servers cut by size, so one that has read a request whole is probed again only for a much larger
one, or if its count stalls.
"""

from collections.abc import Awaitable, Callable
from typing import Literal

from ctxlab.agents.request import Request
from ctxlab.agents.tap import Capture
from ctxlab.delivery.growth import PAD, misgrowth, trials
from ctxlab.delivery.receipt import Failure
from ctxlab.quick_json import encode

GROWTH = 1.25
Site = tuple[int, Literal["head", "tail"]]
"""Where a pad goes: at an end of the text with this index."""
Resend = Callable[[Request], Awaitable[Capture]]


class Counts:
    def __init__(self) -> None:
        self._proven = 0

    def doubtful(self, capture: Capture, previous: Capture | None) -> bool:
        size = len(capture.request.raw)
        if size > self._proven * GROWTH:
            return True
        if previous is None or size <= max(self._proven, len(previous.request.raw)):
            return False
        return (_count(capture) or 0) <= (_count(previous) or 0)

    async def check(
        self, capture: Capture, carried: list[str], resend: Resend, at_a_gate: bool
    ) -> Failure | None:
        """`carried` are the texts whose arrival matters most."""
        for sites in trials(_sites(capture.request, carried, at_a_gate), apart=at_a_gate):
            again = await resend(_padded(capture.request, sites))
            if again.error and again.error.too_long:
                return None  # a server that refuses what is too long does not cut it
            before, after = _count(capture), _count(again)
            if not before or not after:
                cause = again.error or "the provider gave no input token count"
                return Failure("unobserved", f"the count could not be checked: {cause}")
            if failure := misgrowth(after - before, len(sites), None):
                return failure
        self._proven = max(self._proven, len(capture.request.raw))
        return None


def _sites(request: Request, carried: list[str], both_ends: bool) -> list[Site]:
    """Each text that carries context, and the oldest user text, which servers drop first."""
    oldest = next((text for text in request.texts if text.role == "user"), None)
    sites: list[Site] = []
    for index, text in enumerate(request.texts):
        carries = text.role in ("system", "user") and any(c and c in text.content for c in carried)
        if carries or text is oldest:
            sites.append((index, "head"))
        if carries and both_ends:
            sites.append((index, "tail"))
    return sites


def _padded(request: Request, sites: list[Site]) -> Request:
    copy = Request.read(request.protocol, request.raw)
    for index, text in enumerate(copy.texts):
        head, tail = (PAD * sites.count((index, end)) for end in ("head", "tail"))
        text.holder[text.key] = head + text.content + (tail and f"\n{tail}")
    return Request.read(request.protocol, encode(copy.body))


def _count(capture: Capture) -> int | None:
    return capture.answer.reply.input_tokens if capture.answer else None
