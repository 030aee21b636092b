"""`anthropic:MODEL`: any server that speaks Messages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import JsonValue, field_validator

from ctxlab.delivery.prompt import Prompt
from ctxlab.readers.hosted import HostedSpec, model_in, no_reply, text_in
from ctxlab.readers.reader import Reply
from ctxlab.readers.usage import messages_usage

_FINISH: dict[str, Literal["length", "refusal"]] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class Spec(HostedSpec):
    HOME: ClassVar[str] = "https://api.anthropic.com"
    PREFIX: ClassVar[str] = "ANTHROPIC"

    @field_validator("options")
    @classmethod
    def _in_protocol(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if options.get("seed") is not None:
            raise ValueError('the Messages protocol has no "seed". Remove it')
        if not isinstance(options.get("output_config"), dict | None):
            raise ValueError('"output_config" must hold keys, such as {effort: low}')
        named = {"stop_sequences" if k == "stop" else k: v for k, v in options.items()}
        if isinstance(stop := named.get("stop_sequences"), str):
            named["stop_sequences"] = [stop]
        return named

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        spec = super().frozen(folder, seed, prompt_tokens)
        options = {key: value for key, value in spec.options.items() if key != "seed"}
        return spec.model_copy(update={"options": options})

    def endpoint(self) -> tuple[str, str]:
        assert self.url, "a reader is frozen before it is opened"
        return self.url.removesuffix("/messages").removesuffix("/v1") + "/v1", "/messages"

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def body(self, prompt: Prompt, limit: int) -> dict[str, Any]:
        turns = prompt.messages
        body: dict[str, Any] = {"model": self.model}
        if turns[0].role == "system":
            body["system"], turns = turns[0].content, turns[1:]
        body |= {"messages": [turn._asdict() for turn in turns], **self.options}
        body["max_tokens"] = limit
        if prompt.schema and (config := body.get("output_config", {})) is not None:
            form = {"type": "json_schema", "schema": _without_lengths(prompt.schema)}
            body["output_config"] = {"format": form} | config
        return body

    def reply(self, answer: Mapping[str, Any]) -> Reply:
        content, reason = answer.get("content"), answer.get("stop_reason")
        # Ollama gives an empty reply as null.
        if not isinstance(reason, str) or not isinstance(content, list | None):
            raise no_reply(answer)
        tokens = messages_usage(answer.get("usage"))
        return Reply(text_in(content), _FINISH.get(reason, "stop"), model_in(answer), **tokens)


def _without_lengths(schema: dict[str, Any]) -> dict[str, Any]:
    """The protocol rejects `maxLength`, so the limit is told to the model in words."""
    plain = {key: value for key, value in schema.items() if key != "maxLength"}
    if "maxLength" in schema:
        plain["description"] = f"At most {schema['maxLength']} characters."
    if "properties" in schema:
        plain["properties"] = {k: _without_lengths(v) for k, v in schema["properties"].items()}
    return plain
