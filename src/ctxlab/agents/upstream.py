"""The one provider behind the tap, and the only place where the real key is used."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlsplit

import aiohttp

from ctxlab.agents.request import PATHS, Request
from ctxlab.readers.errors import RequestError
from ctxlab.readers.http import CONNECT_SECONDS, cause_of, proxy_for
from ctxlab.readers.secrets import Secrets

_NOT_FORWARDED = {
    *("authorization", "x-api-key", "api-key", "cookie", "proxy-authorization"),
    *("host", "connection", "keep-alive", "upgrade", "te", "expect", "transfer-encoding"),
    *("content-length", "content-encoding", "accept-encoding"),
}
_RETURNED = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")


@dataclass(frozen=True, slots=True)
class Stream:
    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]


class Source(Protocol):
    """Where the tap gets its answers."""

    def open(
        self, request: Request, headers: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Stream]:
        """Raises RequestError."""


class Upstream:
    def __init__(self, url: str, key: str, timeout: float) -> None:
        self._url, self._key, self._timeout = url, key, timeout
        self._proxy, self._secret = proxy_for(url), Secrets(key)

    @asynccontextmanager
    async def open(self, request: Request, headers: Mapping[str, str]) -> AsyncIterator[Stream]:
        sent = {k: v for k, v in headers.items() if k.lower() not in _NOT_FORWARDED}
        if self._key and request.protocol == "messages":
            sent["x-api-key"] = self._key
        elif self._key:
            sent["Authorization"] = f"Bearer {self._key}"
        wait = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=self._timeout)
        try:
            # A redirect would take the key elsewhere.
            async with (
                aiohttp.ClientSession(timeout=wait, proxy=self._proxy) as session,
                session.post(
                    self._address(request), data=request.raw, headers=sent, allow_redirects=False
                ) as response,
            ):
                kept = {k: response.headers[k] for k in _RETURNED if k in response.headers}
                yield Stream(response.status, kept, self._redacted(response.content.iter_any()))
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = cause_of(error)
            raise RequestError(f"no answer from {self._url}: {cause}") from None

    def _address(self, request: Request) -> str:
        """OpenAI's addresses end in their version, and Anthropic's stop before it."""
        bare = request.protocol == "messages" or not urlsplit(self._url).path
        version = "/v1" if bare and not self._url.endswith("/v1") else ""
        return self._url + version + PATHS[request.protocol]

    async def _redacted(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Providers quote a key that they reject. Whole lines are passed, so none splits it."""
        held = b""
        async for chunk in chunks:
            lines, end, held = (held + chunk).rpartition(b"\n")
            yield self._without_key(lines + end)
        yield self._without_key(held)

    def _without_key(self, data: bytes) -> bytes:
        return self._secret.hidden(data.decode("latin-1")).encode("latin-1")


class Offline:
    """Answers from a function, for a look at an agent's requests that costs no inference."""

    def __init__(self, answer: Callable[[Request], tuple[str, bytes]]) -> None:
        self._answer = answer

    @asynccontextmanager
    async def open(self, request: Request, headers: Mapping[str, str]) -> AsyncIterator[Stream]:
        kind, body = self._answer(request)

        async def chunks() -> AsyncIterator[bytes]:
            yield body

        yield Stream(200, {"content-type": kind}, chunks())
