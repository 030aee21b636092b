"""`openai:MODEL`: any server that speaks Chat Completions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import JsonValue, field_validator

from ctxlab.delivery.prompt import Prompt
from ctxlab.readers.hosted import HostedSpec, model_in, no_reply, text_in
from ctxlab.readers.reader import Reply
from ctxlab.readers.usage import chat_usage

_NEW_LIMIT = "max_completion_tokens"
"""OpenAI's reasoning models reject `max_tokens`, and Ollama silently ignores this."""
_PATH = "/chat/completions"
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class Spec(HostedSpec):
    HOME: ClassVar[str] = "https://api.openai.com/v1"
    PREFIX: ClassVar[str] = "OPENAI"

    @field_validator("options")
    @classmethod
    def _one_limit(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if _NEW_LIMIT in options:
            if "max_tokens" in options:
                raise ValueError(f'"max_tokens" and "{_NEW_LIMIT}" are one limit. Keep one')
            if not (type(size := options[_NEW_LIMIT]) is int and size > 0):
                raise ValueError(f'"{_NEW_LIMIT}" must be a whole number above 0, not {size}')
        return options

    @property
    def max_tokens(self) -> int:
        limit = self.options.get(_NEW_LIMIT)
        return limit if isinstance(limit, int) else super().max_tokens

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        spec = super().frozen(folder, seed, prompt_tokens)
        if _NEW_LIMIT not in spec.options and spec.endpoint()[0] != self.HOME:
            return spec
        options = {_NEW_LIMIT if k == "max_tokens" else k: v for k, v in spec.options.items()}
        return spec.model_copy(update={"options": options})

    def endpoint(self) -> tuple[str, str]:
        assert self.url, "a reader is frozen before it is opened"
        return self.url.removesuffix(_PATH), _PATH

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def body(self, prompt: Prompt, limit: int) -> dict[str, Any]:
        messages = [message._asdict() for message in prompt.messages]
        body: dict[str, Any] = {"model": self.model, "messages": messages, **self.options}
        body[_NEW_LIMIT if _NEW_LIMIT in body else "max_tokens"] = limit
        if body.get("seed") is not None:
            body["seed"] += prompt.repeat
        if prompt.schema:
            schema = {"name": "reply", "strict": True, "schema": prompt.schema}
            body.setdefault("response_format", {"type": "json_schema", "json_schema": schema})
        return body

    def reply(self, answer: Mapping[str, Any]) -> Reply:
        match answer.get("choices"):
            case [{"message": dict(message)} as choice, *_]:
                reason = choice.get("finish_reason")
            case _:
                raise no_reply(answer)
        if reason in _BROKEN_OFF:
            raise no_reply(choice)
        refusal = text_in(message.get("refusal"))
        finish: Literal["stop", "length", "refusal"] = "stop"
        if refusal or reason == "content_filter":
            finish = "refusal"
        elif reason in ("length", "model_length"):
            finish = "length"
        text = text_in(message.get("content")) or refusal
        return Reply(text, finish, model_in(answer), **chat_usage(answer.get("usage")))
