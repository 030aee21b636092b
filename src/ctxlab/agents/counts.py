"""The second half of `wire` proof for an agent: the provider's count follows the request.

A request that is read whole grows by every pad added to it. Servers cut by size, so one that has
read a request whole is probed again only for a much larger one, or if its count stalls.
"""

from collections.abc import Awaitable, Callable

from ctxlab.agents.request import Request
from ctxlab.agents.tap import Capture
from ctxlab.delivery.receipt import Failure
from ctxlab.delivery.wire import PAD, PAD_WORDS, SLACK
from ctxlab.quick_json import encode

GROWTH = 1.25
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

    async def check(self, capture: Capture, carried: list[str], resend: Resend) -> Failure | None:
        """`carried` are the texts whose arrival matters most."""
        request, pads = padded(capture.request, carried)
        again = await resend(request)
        if again.error and again.error.too_long:
            return None  # a server that refuses what is too long does not cut it
        before, after = _count(capture), _count(again)
        if not before or not after:
            cause = again.error or "the provider gave no input token count"
            return Failure("unobserved", f"the count could not be checked: {cause}")
        if after - before < pads * (PAD_WORDS - SLACK):
            return Failure(
                "truncated",
                f"adding about {pads * PAD_WORDS} tokens to the request raised the provider's "
                f"count by {after - before}, so part of it is cut or dropped",
            )
        self._proven = max(self._proven, len(capture.request.raw))
        return None


def padded(request: Request, carried: list[str]) -> tuple[Request, int]:
    """Pad each text that carries context, and the oldest user text, which servers drop first."""
    copy = Request.read(request.protocol, request.raw)
    texts = [text for text in copy.texts if text.role in ("system", "user")]
    oldest = next((text for text in texts if text.role == "user"), None)
    chosen = [t for t in texts if t is oldest or any(c and c in t.content for c in carried)]
    for text in chosen:
        text.holder[text.key] = PAD + text.content
    for text in copy.texts:
        text.holder[text.key] = text.content
    return Request.read(request.protocol, encode(copy.body)), len(chosen)


def _count(capture: Capture) -> int | None:
    return capture.answer.reply.input_tokens if capture.answer else None
