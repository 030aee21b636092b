"""Compares what a pipeline was given, and says it retrieved, with what it sent to the model."""

from collections.abc import Iterator, Sequence

from ctxlab.agents.request import Request
from ctxlab.delivery.receipt import DISTINCTIVE, Failure

MOST_NAMED = 3
_ROLES = ("system", "user", "assistant", "tool")


def failures(
    requests: Sequence[Request], context: str, passages: Sequence[str], others: Sequence[str]
) -> Iterator[Failure]:
    """A text may be in any of the requests. `others` are the function's other arguments."""
    texts = [request.said(*_ROLES) for request in requests]
    if needle := context.strip():
        most = max(text.count(needle) for text in texts)
        accounted = 1 + sum(text.count(needle) for text in (*others, *passages) if text != context)
        if not most and _traces(needle, texts):
            yield Failure("altered", "the context reached the model, but not byte for byte")
        elif not most:
            yield Failure("missing", "the context is in none of the pipeline's requests")
        elif most > accounted and len(needle) >= DISTINCTIVE:
            yield Failure("duplicated", "the context is in one request more than once")
    # Frameworks strip and indent passages, which loses nothing.
    spaced = [_spaced(text) for text in texts]
    wanted = enumerate(map(_spaced, passages), 1)
    lost = [(n, passage) for n, passage in wanted if not any(passage in text for text in spaced)]
    for number, passage in lost[:MOST_NAMED]:
        shown = passage if len(passage) <= 80 else f"{passage[:79]}…"
        named = f'passage {number} of {len(passages)}, "{shown}",'
        if passage[: len(passage) // 2] in "\n".join(spaced) and len(passage) >= 2 * DISTINCTIVE:
            yield Failure("altered", f"{named} was retrieved, but only part of it was sent")
        else:
            yield Failure("missing", f"{named} was retrieved, but never sent to the model")
    if lost[MOST_NAMED:]:
        numbers = ", ".join(str(number) for number, _ in lost[MOST_NAMED:])
        yield Failure("missing", f"nor did these passages arrive whole: {numbers}")


def _traces(needle: str, texts: Sequence[str]) -> bool:
    ends = needle[:DISTINCTIVE], needle[-DISTINCTIVE:]
    return any(end in text for end in ends for text in texts)


def _spaced(text: str) -> str:
    return " ".join(text.split())
