"""Encodes a given reply in the protocol that a request uses, with no model. Pure."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from ctxlab.agents.request import Request
from ctxlab.agents.response import Event
from ctxlab.agents.upstream import Stream
from ctxlab.core.transcript import ToolCall


def fixed_reply(
    request: Request, text: str, calls: Sequence[ToolCall] = (), tokens: tuple[int, int] = (1, 1)
) -> tuple[str, bytes]:
    """Its content type and its body. `tokens` are the input and output counts that it claims."""
    write = {"chat": _chat, "responses": _responses, "messages": _messages}[request.protocol]
    named = {f"call_{len(request.raw)}_{at}": call for at, call in enumerate(calls)}
    head = {"id": f"fixed_{len(request.raw)}", "model": request.model}
    whole, events = write(head, text, named, *tokens)
    if not request.body.get("stream"):
        return "application/json", json.dumps(whole).encode()
    if request.protocol == "chat":
        lines = [*(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"]
    else:
        lines = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return "text/event-stream", "".join(f"{line}\n\n" for line in lines).encode()


@dataclass(frozen=True)
class Offline:
    """Answers "OK", or else with tool calls, to see an agent's requests without inference."""

    calls: Callable[[Request], Sequence[ToolCall]] = lambda request: ()

    @asynccontextmanager
    async def open(self, request: Request, headers: Mapping[str, str]) -> AsyncIterator[Stream]:
        calls = self.calls(request)
        kind, body = fixed_reply(request, "" if calls else "OK", calls)

        async def chunks() -> AsyncIterator[bytes]:
            yield body

        yield Stream(200, {"content-type": kind}, chunks())


def _chat(
    head: Event, text: str, calls: dict[str, ToolCall], read: int, written: int
) -> tuple[Event, list[Event]]:
    message: Event = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"index": at, "id": key, "type": "function", "function": call._asdict()}
            for at, (key, call) in enumerate(calls.items())
        ]
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    whole = head | {"created": 0, "usage": usage}
    chunk = whole | {"object": "chat.completion.chunk", "choices": [end | {"delta": message}]}
    return whole | {"object": "chat.completion", "choices": [end | {"message": message}]}, [chunk]


def _responses(
    head: Event, text: str, calls: dict[str, ToolCall], read: int, written: int
) -> tuple[Event, list[Event]]:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items: list[Event] = [{"type": "message", "role": "assistant", "content": content}] * bool(text)
    items += [{"type": "function_call", "call_id": key, **c._asdict()} for key, c in calls.items()]
    usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    items = [
        item | {"id": f"{head['id']}_{at}", "status": "completed"} for at, item in enumerate(items)
    ]
    head = head | {"object": "response", "created_at": 0}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events: list[Event] = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        place, said = {"output_index": index}, item["type"] == "message"
        empty: Event = item | {"content": []} if said else item | {"arguments": ""}
        delta = {"item_id": item["id"], "content_index": 0, "delta": text}
        events += [
            {"type": "response.output_item.added", "item": empty} | place,
            *[{"type": "response.output_text.delta"} | delta | place] * said,
            {"type": "response.output_item.done", "item": item} | place,
        ]
    return whole, [*events, {"type": "response.completed", "response": whole}]


def _messages(
    head: Event, text: str, calls: dict[str, ToolCall], read: int, written: int
) -> tuple[Event, list[Event]]:
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text}] * bool(text)
    for key, call in calls.items():
        use = {"type": "tool_use", "id": key, "name": call.name}
        blocks.append(use | {"input": json.loads(call.arguments)})
    usage = {"input_tokens": read, "output_tokens": written}
    start = head | {"type": "message", "role": "assistant", "content": [], "usage": usage}
    end = {"stop_reason": "tool_use" if calls else "end_turn"}
    events: list[Event] = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        if "text" in block:
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": text}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
    return start | end | {"content": blocks}, events
