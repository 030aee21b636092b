"""From a protocol's `usage` object to token counts. Pure."""

from typing import Any

from ctxlab.readers.reader import Tokens


def chat_usage(usage: object) -> Tokens:
    """Read the usage of Chat Completions, whose details are parts of the totals."""
    return _totals(usage, "prompt_tokens", "completion_tokens")


def responses_usage(usage: object) -> Tokens:
    """Read the usage of Responses, which counts in the same way under other names."""
    return _totals(usage, "input_tokens", "output_tokens")


def messages_usage(usage: object) -> Tokens:
    """Read the usage of Messages, whose `input_tokens` leaves out the cache's reads and writes.

    Its totals also leave out the server's own compaction and advisor steps, which are billed.
    """
    steps = usage.get("iterations") if isinstance(usage, dict) else None
    extra = [step for step in steps if _is_extra(step)] if isinstance(steps, list) else []

    def total(name: str) -> int | None:
        own = _at(usage, name)
        return None if own is None else own + sum(_at(step, name) or 0 for step in extra)

    fresh, cached = total("input_tokens"), total("cache_read_input_tokens")
    written, output = total("cache_creation_input_tokens"), total("output_tokens")
    prompt = None if fresh is None else fresh + (cached or 0) + (written or 0)
    return Tokens(
        input_tokens=prompt or None,
        cached_tokens=cached,
        output_tokens=output if prompt or output else None,
        reasoning_tokens=_at(usage, "output_tokens_details", "thinking_tokens"),
        cache_write_tokens=written,
    )


def count(value: object) -> int | None:
    """Return a token count from a provider's answer: unknown is None, never 0."""
    return value if type(value) is int and 0 <= value < 2**40 else None


def _is_extra(step: object) -> bool:
    return isinstance(step, dict) and step.get("type") in ("compaction", "advisor_message")


def _totals(usage: object, input_name: str, output_name: str) -> Tokens:
    prompt, output = _at(usage, input_name), _at(usage, output_name)
    reasoning = _at(usage, f"{output_name}_details", "reasoning_tokens")
    # Gemini and xAI count reasoning in the total, and not in the completion.
    if prompt and (beyond := (_at(usage, "total_tokens") or 0) - prompt - (output or 0)) > 0:
        output, reasoning = (output or 0) + beyond, reasoning or beyond
    cached = (
        _at(usage, f"{input_name}_details", "cached_tokens"),
        *(_at(usage, name) for name in ("prompt_cache_hit_tokens", "num_cached_tokens")),
    )
    return Tokens(
        input_tokens=prompt or None,  # a server that does not count says 0
        cached_tokens=max((each for each in cached if each is not None), default=None),
        output_tokens=output if prompt or output else None,
        reasoning_tokens=reasoning,
        cache_write_tokens=_at(usage, f"{input_name}_details", "cache_write_tokens")
        or _at(usage, f"{input_name}_details", "cache_creation_tokens"),
    )


def _at(value: Any, *path: str) -> int | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return count(value)
