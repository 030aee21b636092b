"""What the `openai:` and `anthropic:` readers share. Each scheme adds its protocol's shapes."""

import os
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import JsonValue, field_validator

from ctxlab.bundles.bundle import Bundle
from ctxlab.delivery.envelope import Block
from ctxlab.delivery.observer import Observer
from ctxlab.delivery.prompt import Prompt, frame
from ctxlab.delivery.receipt import Model
from ctxlab.delivery.wire import WireObserver
from ctxlab.errors import InputError, RefusedError
from ctxlab.quick_json import encode
from ctxlab.readers.chat import ChatReader
from ctxlab.readers.http import Http, RequestError, count, key_from, retrying, storable
from ctxlab.readers.reader import Call, CallFailedError, Log, Reader, Reply
from ctxlab.readers.spec import ReaderSpec, plain_address

_NOT_OPTIONS = ("model", "messages", "system", "stream", "n", "tools")
_FIXES = {
    r"HTTP 40[13]": 'Check the key, and that the reader\'s "key_env" names its variable.',
    r"HTTP 40[45]": "Check the model's name and the reader's \"url\".",
    r"quota|billing|credit.balance|(spend|usage).limit": "Check the account's balance and limits.",
    r"HTTP (429|529)": 'Wait, or raise the reader\'s "retries".',
    r"max_completion_tokens": "Give the output limit as the option that the server asks for.",
    r"max_tokens": 'Change "max_tokens" in the reader\'s options.',
    r"temperature": "If the model takes none, set `temperature: null` in the reader's options.",
    r"seed": "If the server takes none, set `seed: null` in the reader's options.",
}


class HostedSpec(ReaderSpec):
    HOME: ClassVar[str]
    """The provider's own address."""
    PREFIX: ClassVar[str]
    """Begins the names of the environment variables that the provider's SDK reads."""

    @field_validator("options")
    @classmethod
    def _decoding_only(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key in options:
            if key in _NOT_OPTIONS:
                raise ValueError(f'"{key}" is not a decoding option. Remove it')
            if re.fullmatch("(x-)?api[-_]?key|key|authorization", key, re.IGNORECASE):
                raise ValueError('options are stored with the results: give a key by "key_env"')
        return options

    def frozen(self, folder: Path, seed: int, prompt_tokens: int) -> Self:
        """The provider's usual key goes to no other address that a file names."""
        url, usual = self.url or self._usual_address(), f"{self.PREFIX}_API_KEY"
        wanted = url.startswith(f"{self.HOME}/") or url == self.HOME
        wanted |= not self.url and bool(os.environ.get(usual))
        place = {"url": url, "key_env": self.key_env or (usual if wanted else None)}
        return super().frozen(folder, seed, prompt_tokens).model_copy(update=place)

    def open(self, concurrency: int) -> Reader:
        return ChatReader(self, HostedBackend(self), concurrency)

    def endpoint(self) -> tuple[str, str]:
        """The address under which `/models` lies, and the path for a call."""
        raise NotImplementedError

    def headers(self, key: str) -> dict[str, str]:
        raise NotImplementedError

    def body(self, prompt: Prompt, limit: int) -> dict[str, Any]:
        """A key whose value is None is left out of the request."""
        raise NotImplementedError

    def reply(self, answer: Mapping[str, Any]) -> Reply:
        """Raises RequestError."""
        raise NotImplementedError

    def _usual_address(self) -> str:
        variable = f"{self.PREFIX}_BASE_URL"
        try:
            return plain_address(os.environ.get(variable, "").strip() or self.HOME)
        except ValueError as error:
            raise InputError(f"${variable} is not usable: {error}.") from None


class HostedBackend:
    def __init__(self, spec: HostedSpec) -> None:
        self.model, self._spec = spec.model, spec
        self._url, self._path = spec.endpoint()
        self._http = Http(self._url, spec.timeout)
        self._can_be_brief = True

    async def identify(self) -> None:
        """Only the key and the address: many servers list no models, or not their aliases."""
        spec = self._spec
        key = key_from(spec.key_env) if spec.key_env else ""
        await self._http.close()
        self._http = Http(self._url, spec.timeout, spec.headers(key), key)
        try:
            await retrying(lambda: self._http.request("/models"), min(spec.retries, 1))
        except RequestError as error:
            # A restricted key may be allowed to call a model, but not to list them.
            if error.status in (None, 401) and "Missing scopes" not in str(error):
                fix = self.fix(CallFailedError(str(error)))
                raise RefusedError(f"{str(error).rstrip('.')}. {fix}") from None

    def encode(self, prompt: Prompt) -> bytes:
        limit = (self._can_be_brief and prompt.max_tokens) or self._spec.max_tokens
        body = self._spec.body(prompt, limit)
        return encode({key: value for key, value in body.items() if value is not None})

    async def send(self, request: bytes) -> Reply:
        return self._spec.reply(await self._http.request(self._path, request))

    async def observer(self, log: Log) -> Observer:
        """A reasoning model may reject a one-token limit. Its probes then get the full one."""
        self._can_be_brief = True
        tiny = frame(Block(Bundle()), "", "Say OK.", "system")
        request = self.encode(Prompt(tiny.messages, tiny.block, tiny.rest, max_tokens=1))

        async def once() -> None:
            started = time.perf_counter()
            try:
                reply = await self.send(request)
            except RequestError as error:
                seconds = time.perf_counter() - started
                await log.record(Call("canary", request, seconds, error=str(error)))
                raise
            await log.record(Call("canary", request, time.perf_counter() - started, reply))

        try:
            await retrying(once, self._spec.retries)
        except RequestError as error:
            if error.status not in (400, 422):
                raise
            self._can_be_brief = False
        return WireObserver(self._served_by)

    def fix(self, failure: CallFailedError) -> str:
        if "too_long" in failure.breaks or "too_long" in str(failure):
            return "Shorten the text, or give the server a larger window."
        if failure.breaks & {"truncated", "altered", "missing"}:
            return (
                "If the text is long, shorten it or give the server a larger window. Otherwise "
                "mend the model's template or any proxy in between; for a model that has no "
                "system role, set `placement: user` and no instructions."
            )
        if "model_changed" in failure.breaks:
            return 'Name a dated model, not an alias, and check the reader\'s "digest".'
        found = (fix for cause, fix in _FIXES.items() if re.search(cause, str(failure)))
        return next(found, f"Check the server at {self._url}, its log, and any proxy in between.")

    async def close(self) -> None:
        await self._http.close()

    async def _served_by(self, name: str | None) -> Model:
        """An alias may stand for any name, so the reported one is held only against the pin."""
        return Model(self.model, name)


def model_in(answer: Mapping[str, Any]) -> str | None:
    name = answer.get("model")
    return storable(name) if isinstance(name, str) and name else None


def text_in(content: object) -> str:
    """The visible reply: blocks of reasoning are no part of it."""
    if isinstance(content, list):
        blocks = (b for b in content if isinstance(b, dict) and b.get("type") == "text")
        return "".join(text_in(block.get("text")) for block in blocks)
    return storable(content) if isinstance(content, str) else ""


def no_reply(answer: Mapping[str, Any]) -> RequestError:
    """A gateway that has already sent 200 puts the true status in the body."""
    error = answer.get("error")
    status = count(error.get("code")) if isinstance(error, dict) else None
    message = f"the server gave no finished reply: {ascii(error or answer)[:300]}"
    return RequestError(message, status=status if status and 400 <= status < 600 else None)
