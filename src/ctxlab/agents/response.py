"""Read a model's answer, streamed or whole, in any of the three protocols. Pure."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ctxlab.agents.request import Protocol, objects
from ctxlab.readers.answers import storable
from ctxlab.readers.reader import Reply, Tokens
from ctxlab.readers.usage import chat_usage, messages_usage

Event = dict[str, Any]


class ToolCall(NamedTuple):
    name: str
    arguments: str
    """JSON, or free text for a tool that takes it."""


@dataclass(frozen=True, slots=True)
class Answer:
    reply: Reply
    tool_calls: tuple[ToolCall, ...] = ()


def read_answer(protocol: Protocol, body: bytes) -> Answer:
    """Raises ValueError for an error, and for a stream that broke off."""
    events = list(_events(body.decode(errors="replace")))
    for event in events:
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            raise ValueError(f"the provider reported an error: {json.dumps(event)[:400]}")
    try:
        return {"chat": _chat, "responses": _responses, "messages": _messages}[protocol](events)
    except (AttributeError, LookupError, TypeError):
        raise ValueError(
            f"the answer is not whole, or not in its protocol: {body[-200:]!r}"
        ) from None


def _events(text: str) -> Iterator[Event]:
    """A whole answer is read as a stream of one event."""
    chunks = [text] if text.lstrip().startswith("{") else re.findall(r"(?m)^data:(.*)$", text)
    for chunk in chunks:
        with suppress(ValueError):
            yield from objects([json.loads(chunk)])


def _chat(events: list[Event]) -> Answer:
    choices = [choice for event in events for choice in objects(event.get("choices"))[:1]]
    deltas = [choice.get("delta") or choice.get("message") or {} for choice in choices]
    calls: dict[int, ToolCall] = {}
    for delta in deltas:
        for at, call in enumerate(objects(delta.get("tool_calls"))):
            index, part = call.get("index", at), call.get("function") or {}
            name, arguments = calls.get(index, ("", ""))
            more = part.get("arguments") or ""
            calls[index] = ToolCall(name or part.get("name") or "", arguments + more)
    reason = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")][-1]
    text = "".join(delta.get("content") or "" for delta in deltas)
    usage = chat_usage(_last(events, "usage"))
    return _answer(text, reason == "length", _last(events, "model"), usage, list(calls.values()))


def _responses(events: list[Event]) -> Answer:
    ends = ("response.completed", "response.incomplete")
    whole = events[0] if "output" in events[0] else None
    final = whole or [event["response"] for event in events if event.get("type") in ends][-1]
    streamed = [
        event["item"] for event in events if event.get("type") == "response.output_item.done"
    ]
    items = objects(final.get("output")) or streamed
    said = [part for i in items if i.get("type") == "message" for part in objects(i.get("content"))]
    calls = [
        ToolCall(item.get("name") or item["type"], _arguments(item))
        for item in items
        if item.get("type", "").endswith("_call")
    ]
    # Responses counts as Chat Completions does, under other names.
    usage = {
        key.replace("input", "prompt").replace("output", "completion"): value
        for key, value in (final.get("usage") or {}).items()
    }
    text, cut = "".join(part.get("text", "") for part in said), final.get("status") == "incomplete"
    return _answer(text, cut, final.get("model"), chat_usage(usage), calls)


def _messages(events: list[Event]) -> Answer:
    message: Event = {}
    usage: Event = {}
    streamed: dict[int, str] = {}
    blocks: dict[int, Event] = {}
    for event in events:
        kind = event.get("type")
        if kind in ("message", "message_start"):
            message = event.get("message", event)
            blocks = dict(enumerate(objects(message.get("content"))))
            usage = message.get("usage") or {}
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            more = event["delta"].get("text") or event["delta"].get("partial_json") or ""
            streamed[event["index"]] = streamed.get(event["index"], "") + more
        elif kind == "message_delta":
            message |= event["delta"]
            usage |= {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
    if not message["stop_reason"]:
        raise LookupError
    text = "".join(
        b.get("text", "") + streamed.get(at, "") for at, b in blocks.items() if "text" in b
    )
    calls = [
        ToolCall(block["name"], streamed.get(at) or _arguments(block))
        for at, block in blocks.items()
        if block.get("type") == "tool_use"
    ]
    cut = message["stop_reason"] == "max_tokens"
    return _answer(text, cut, message.get("model"), messages_usage(usage), calls)


def _arguments(item: Event) -> str:
    value = item.get("arguments") or item.get("input") or item.get("action") or {}
    return value if isinstance(value, str) else json.dumps(value)


def _last(events: list[Event], key: str) -> Any:
    return next((event[key] for event in reversed(events) if event.get(key)), None)


def _answer(text: str, cut: bool, model: Any, tokens: Tokens, calls: list[ToolCall]) -> Answer:
    finish: Literal["length", "stop"] = "length" if cut else "stop"
    return Answer(Reply(storable(text), finish, model and str(model), **tokens), tuple(calls))
