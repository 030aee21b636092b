"""`http://…`: the user's own service, which is sent one POST for each cell."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import JsonValue, field_validator

from ctxlab.bundles.templates import fill, names_in
from ctxlab.files.documents import typed
from ctxlab.pipelines.calling import Result
from ctxlab.pipelines.reader import PipelineReader
from ctxlab.pipelines.spec import PipelineSpec
from ctxlab.pipelines.workers import Worker
from ctxlab.quick_json import decode, encode
from ctxlab.readers.answers import storable
from ctxlab.readers.errors import RequestError, error_from
from ctxlab.readers.http import Http, read_chunks
from ctxlab.readers.reader import Reader
from ctxlab.readers.retries import with_retries
from ctxlab.readers.secrets import key_from
from ctxlab.readers.spec import plain_address

_ONE_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class Spec(PipelineSpec):
    body: dict[str, JsonValue]
    reply: str = ""
    """The dotted path of the reply in the answer. Without it, the whole answer is the reply."""

    @field_validator("use")
    @classmethod
    def _address(cls, use: str) -> str:
        plain_address(use)
        return use

    @field_validator("url")
    @classmethod
    def _no_tap(cls, url: str | None) -> None:
        if url:
            raise ValueError("a service's own model calls cannot be seen. Set `proof: none`")

    @field_validator("body", mode="before")
    @classmethod
    def _typed_body(cls, body: Any) -> Any:
        return typed(body)

    def templates(self) -> list[str]:
        return list(_texts(self.body))

    def new_worker(self) -> Worker:
        return _Service(self)

    def request(self, arguments: dict[str, Any], taken: list[str], version: str) -> bytes:
        values = arguments["task"] | arguments["params"] | {"context": arguments["context"]}
        return encode(_filled(self.body, values))

    def open(self, concurrency: int) -> Reader:
        return PipelineReader(self, Path(), concurrency)


class _Service:
    def __init__(self, spec: Spec) -> None:
        key = key_from(spec.key_env) if spec.key_env else ""
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | spec.extra_headers()
        self._spec, self._secrets = spec, spec.secrets(key)
        self._http = Http(spec.use, spec.timeout, headers, spec.extra_query(), self._secrets)

    async def start(self, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
        return [name for source in self._spec.templates() for name in names_in(source)], []

    async def call(self, request: bytes) -> Result:
        try:
            text = await with_retries(lambda: self._post(request), self._spec.retries)
        except RequestError as error:
            return Result(error=str(error))
        if not (path := self._spec.reply):
            return Result(reply=text)
        try:
            found = decode(text)
            for key in re.findall(r"[^.\[\]]+", path):
                found = found[int(key)] if isinstance(found, list) else found[key]
        except (ValueError, LookupError, TypeError, RecursionError):
            found = None
        if found is None:
            return Result(error=f'the answer has nothing at "{path}": {text[:200]!r}')
        return Result(reply=storable(found) if isinstance(found, str) else encode(found).decode())

    async def stop(self) -> None:
        await self._http.close()

    async def _post(self, request: bytes) -> str:
        async with self._http.open("", request) as response:
            content = b"".join([chunk async for chunk in read_chunks(response)])
        answered = response.status // 100 == 2
        text = self._secrets.hidden(content.decode(errors="replace"), in_reply=answered)
        if not answered:
            raise error_from(response.status, text, response.headers)
        return text


def _texts(value: JsonValue) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _filled(value: JsonValue, values: Mapping[str, Any]) -> Any:
    """A text that is one name alone keeps that value's type, so a number is sent as one."""
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    if not isinstance(value, str):
        return value
    alone = _ONE_NAME.fullmatch(value)
    return values[alone[1]] if alone and alone[1] in values else fill(value, values)
