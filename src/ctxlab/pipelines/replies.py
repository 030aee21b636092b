"""From a pipeline's result and its model calls to one reply, or to why there is none. Pure."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ctxlab.agents.request import Request
from ctxlab.agents.tap import Capture
from ctxlab.pipelines.calling import COUNTS, Result
from ctxlab.readers.errors import RequestError
from ctxlab.readers.reader import Reply
from ctxlab.reasoning import split_reasoning
from ctxlab.records import sha256

_BOOKKEEPING = ("user", "metadata", "prompt_cache_key", "safety_identifier")
"""Keys of a request that the model never sees, and that often hold a fresh id."""


def caught_error(captures: Sequence[Capture]) -> RequestError | None:
    """Return a failed model call that spoils the reply, though the pipeline gave one.

    It may catch the error and apologise, which is no wrong answer. A call that was answered when
    it was sent again did no harm, and nor did one that the server rejected and the pipeline mended.
    """
    answered = {each.request.raw for each in captures if each.reply}
    for each in reversed(captures):
        if (error := each.error) and each.request.raw not in answered:
            mended = (error.rejected or error.too_long or error.blank) and each is not captures[-1]
            if not mended:
                return error
    return None


def unseen_reply(result: Result, request: bytes, facts: Mapping[str, Any]) -> Reply:
    """Two unseen calls are alike if they were given the same, or retrieved and said the same."""
    passages, counts = result.get("context"), result.get("counts", {})
    sent = sha256(json.dumps([passages, result["reply"]]) if passages else request)[:16]
    reply = _reply(result, {**facts, "sent": sent})
    return replace(
        reply,
        input_tokens=counts.get("input_tokens"),
        cached_tokens=counts.get("cached_tokens"),
        output_tokens=counts.get("output_tokens"),
    )


def seen_reply(
    result: Result, captures: Sequence[Capture], seconds: float, facts: Mapping[str, Any]
) -> Reply:
    """Each model call has a row with its own tokens. A reused reply is one row, with the totals."""
    replies = [each.reply for each in captures if each.reply]
    counts = {name: [getattr(each, name) for each in replies] for name in (*COUNTS, "cost")}
    totals = {name: None if None in each else sum(each) for name, each in counts.items()}
    requests = [each.request for each in captures if each.reply]
    sent = sorted(_as_seen(request, replies[:n]) for n, request in enumerate(requests))
    own = {"sent": sha256("".join(sent))[:16], "totals": totals | {"seconds": seconds}}
    return replace(
        _reply(result, own | dict(facts)),
        finish=_source(result["reply"], replies).finish,
        input_tokens=0,
        cached_tokens=0,
        output_tokens=0,
        cost=None if totals["cost"] is None else 0,
        tool_calls=tuple(call for each in replies for call in each.tool_calls),
    )


def _reply(result: Result, facts: dict[str, Any]) -> Reply:
    reasoning, text = split_reasoning(result["reply"])
    retrieved = {"passages": len(result["context"])} if "context" in result else {}
    return Reply(text, reasoning=reasoning, facts=facts | retrieved)


def _source(text: str, replies: Sequence[Reply]) -> Reply:
    """Return the model call that wrote the reply. A later one may only have checked it."""
    quoted = [each for each in replies if each.text.strip() and each.text.strip() in text]
    last = replies[-1] if replies else Reply("")
    return max(reversed(quoted), key=lambda each: len(each.text.strip()), default=last)


def _as_seen(request: Request, earlier: Sequence[Reply]) -> str:
    """Return a request without what varies by chance: fresh ids, and the model's own words."""
    copy = Request.read(request.protocol, request.raw)
    said = sorted({each.text.strip() for each in earlier}, key=len, reverse=True)
    for text in copy.texts:
        for words in (each for each in said if " " in each):
            text.holder[text.key] = text.holder[text.key].replace(words, "")
    return json.dumps({k: v for k, v in copy.body.items() if k not in _BOOKKEEPING})
