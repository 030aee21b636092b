"""From a protocol's `usage` object to the token fields of a `Reply`. Pure."""

from typing import Any, TypedDict

from ctxlab.readers.http import count


class Tokens(TypedDict):
    """Input includes cached tokens, and output includes reasoning. Unknown is None."""

    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None


def chat_usage(usage: object) -> Tokens:
    """Chat Completions: the details are parts of the totals."""
    prompt, output = _at(usage, "prompt_tokens"), _at(usage, "completion_tokens")
    cached = _at(usage, "prompt_tokens_details", "cached_tokens")
    reasoning = _at(usage, "completion_tokens_details", "reasoning_tokens")
    if prompt and reasoning and output is not None:
        # Some compatible servers keep reasoning out of the completion, which their total shows.
        output += reasoning if _at(usage, "total_tokens") == prompt + output + reasoning else 0
    return Tokens(
        input_tokens=prompt or None,  # a server that does not count says 0
        cached_tokens=_at(usage, "prompt_cache_hit_tokens") if cached is None else cached,
        output_tokens=output if prompt or output else None,
        reasoning_tokens=reasoning,
    )


def messages_usage(usage: object) -> Tokens:
    """Messages: `input_tokens` leaves out what was read from the cache or written to it."""
    fresh, cached = _at(usage, "input_tokens"), _at(usage, "cache_read_input_tokens")
    written, output = _at(usage, "cache_creation_input_tokens"), _at(usage, "output_tokens")
    prompt = None if fresh is None else fresh + (cached or 0) + (written or 0)
    return Tokens(
        input_tokens=prompt or None,
        cached_tokens=cached,
        output_tokens=output if prompt or output else None,
        reasoning_tokens=_at(usage, "output_tokens_details", "thinking_tokens"),
    )


def _at(value: Any, *path: str) -> int | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return count(value)
