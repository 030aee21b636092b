"""Reads a hosted model's whole answer, in any of the three protocols, into a reply. Pure."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ctxlab.core.transcript import ToolCall
from ctxlab.readers.errors import RequestError, error_from
from ctxlab.readers.reader import Finish, Reply, Tokens
from ctxlab.readers.usage import chat_usage, count, messages_usage, responses_usage
from ctxlab.reasoning import split_reasoning

Api = Literal["chat", "responses", "messages"]
Json = Mapping[str, Any]

_LENGTH = re.compile(r"length|max_?\w*tokens|token_?limit|context_window_exceeded|pause_turn")
_REFUSAL = re.compile(
    r"refusal|content_filter|safety|recitation|prohibited|blocklist|spii|sensitive|guardrail"
)
_BROKEN_OFF = re.compile(
    r"error|abort|insufficient_system_resource|malformed|failed|cancel|queued|in_progress"
    r"|incomplete|^other$"
)
_SERVER_TOOLS = {f"{tool}_call" for tool in ("code_interpreter", "image_generation", "mcp")} | {
    f"{kind}_search_call" for kind in ("web", "file", "tool")
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_STATUS_OF_TYPE = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "overloaded_error": 529}


@dataclass(frozen=True, slots=True)
class _Parts:
    """What every protocol's answer holds, before it is judged."""

    text: str | None
    """None for a null content."""
    reason: str
    reasoning: str = ""
    refusal: str = ""
    tool_calls: tuple[ToolCall, ...] = ()


def read_answer(api: Api, answer: Json) -> Reply:
    """Return the reply. Raises RequestError, with what was billed, if the answer holds none."""
    read, read_usage = _READERS[api]
    usage = read_usage(answer.get("usage"))
    error = answer.get("error") or _first(answer.get("choices")).get("error")
    # OpenRouter may report a reply that hit the output limit as an error too.
    parts = None if error and "Token limit reached" not in str(error) else read(answer)
    if parts is None or (finish := _finish(parts)) is None or (error and finish != "length"):
        raise _no_reply(error or answer, usage)
    inline, text = split_reasoning(parts.text or parts.refusal)
    if parts.tool_calls and not text.strip():
        text = calls_as_text(parts.tool_calls)
    reply = Reply(
        storable(text),
        finish,
        _name(answer.get("model")),
        **usage,
        reasoning=storable("\n\n".join(filter(None, (parts.reasoning.strip(), inline)))),
        provider=_name(answer.get("provider")),
        tool_calls=parts.tool_calls,
        cost=_cost(answer.get("usage")),
    )
    if finish == "stop" and not text and (parts.text is None or reply.reasoning):
        what = "reasoning, and no answer" if reply.reasoning else "a null content"
        raise RequestError(f"the server gave {what}", usage=usage, blank=reply)
    return reply


def storable(text: str) -> str:
    """Return the text without half a surrogate pair, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _chat(answer: Json) -> _Parts | None:
    choice = _first(answer.get("choices"))
    reason = " ".join(_text(choice.get(key)) for key in ("finish_reason", "native_finish_reason"))
    if not isinstance(message := choice.get("message"), dict):
        return _Parts(None, reason) if reason.strip() else None
    content = message.get("content")
    calls = [call.get("function") or call.get("custom") for call in _all(message.get("tool_calls"))]
    calls = calls or [message.get("function_call")]  # which Snowflake sends empty in every reply
    thoughts = _text(message.get("reasoning_content")) or _text(message.get("reasoning"))
    return _Parts(
        None if content is None else _text(content),
        reason,
        thoughts or _joined(content, "thinking") or _summaries(message.get("reasoning_details")),
        _text(message.get("refusal")) or _joined(content, "refusal"),
        tuple(read_tool_call(call) for call in _all(calls) if call.get("name")),
    )


def _responses(answer: Json) -> _Parts | None:
    if not isinstance(answer.get("output"), list):
        return None
    items = _all(answer["output"])
    messages = [item for item in items if item.get("type") == "message"]
    final = [item for item in messages if item.get("phase") != "commentary"]
    said = [part for item in final for part in _all(item.get("content"))]
    thoughts = [
        _summaries(item.get("content")) or _summaries(item.get("summary"))
        for item in items
        if item.get("type") == "reasoning" or item.get("phase") == "commentary"
    ]
    calls = [item for item in items if _text(item.get("type")).endswith("_call")]
    if _text(said):  # the server's own tools, such as a search, have run by then
        calls = [call for call in calls if call["type"] not in _SERVER_TOOLS]
    why = _first([answer.get("incomplete_details")]).get("reason")
    return _Parts(
        _text(said) if final else None,
        _text(why or answer.get("status")),
        "\n\n".join(filter(None, thoughts)),
        _joined(said, "refusal"),
        tuple(map(read_tool_call, calls)),
    )


def _messages(answer: Json) -> _Parts | None:
    content, reason = answer.get("content"), answer.get("stop_reason")
    if not isinstance(reason, str) or not isinstance(content, list | None):
        return None
    # Ollama gives null for a reply that consists of its end-of-text token.
    null = content is None and messages_usage(answer.get("usage"))["output_tokens"] != 1
    calls = (read_tool_call(block) for block in _all(content) if block.get("type") == "tool_use")
    thoughts = _joined(content, "thinking")
    return _Parts(None if null else _text(content), reason, thoughts, "", tuple(calls))


_READERS = {
    "chat": (_chat, chat_usage),
    "responses": (_responses, responses_usage),
    "messages": (_messages, messages_usage),
}


def _finish(parts: _Parts) -> Finish | None:
    """Return None for a generation that broke off."""
    reason = parts.reason.strip().lower()
    if parts.refusal or _REFUSAL.search(reason):
        return "refusal"
    if _LENGTH.search(reason):
        return "length"
    if _BROKEN_OFF.search(reason):
        return None
    return "tool_call" if parts.tool_calls else "stop"


def _no_reply(error: object, usage: Tokens) -> RequestError:
    """A gateway that has already sent 200 puts the true status in the body."""
    fields, text = _first([error]), ascii(error)
    status = count(fields.get("code")) or _STATUS_OF_TYPE.get(
        _text(fields.get("code")) or _text(fields.get("type"))
    )
    return RequestError(
        f"the server gave no finished reply: {text[:300]}",
        status=status if status and 400 <= status < 600 else None,
        retry_after=error_from(200, text, {}).retry_after,
        usage=usage,
    )


def read_tool_call(item: Json) -> ToolCall:
    given = item.get("arguments") or item.get("input") or item.get("action") or {}
    name = _text(item.get("name")) or _text(item.get("type"))
    return ToolCall(name, given if isinstance(given, str) else json.dumps(given))


def calls_as_text(calls: tuple[ToolCall, ...]) -> str:
    return json.dumps([_as_json(call) for call in calls], ensure_ascii=False)


def _as_json(call: ToolCall) -> dict[str, Any]:
    try:
        return {"name": call.name, "arguments": json.loads(call.arguments)}
    except (ValueError, RecursionError):
        return call._asdict()


def _text(content: object) -> str:
    """Return a string as it is, and of a list of blocks only the visible text."""
    if isinstance(content, str):
        return content
    visible = (block for block in _all(content) if block.get("type") in ("text", "output_text"))
    return "".join(text for block in visible if isinstance(text := block.get("text"), str))


def _joined(content: object, kind: str) -> str:
    """Return the text of the blocks of one type, which each keep it under that type's name."""
    return "\n\n".join(_text(b.get(kind)) for b in _all(content) if b.get("type") == kind)


def _summaries(blocks: object) -> str:
    texts = (_text(block.get("text") or block.get("summary")) for block in _all(blocks))
    return "\n\n".join(filter(None, texts))


def _cost(usage: object) -> float | None:
    """With the user's own provider key, OpenRouter's `cost` is only its fee."""
    fields = _first([usage])
    parts: list[Any] = [fields.get("cost")]
    if fields.get("is_byok"):
        parts.append(_first([fields.get("cost_details")]).get("upstream_inference_cost"))
    known = all(isinstance(part, int | float) and 0 <= part < 1e9 for part in parts)
    return float(sum(parts)) if known else None


def _name(value: object) -> str | None:
    return storable(value) if isinstance(value, str) and value else None


def _all(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _first(value: object) -> dict[str, Any]:
    return next(iter(_all(value)), {})
