"""JSON over HTTP to a model's server, on reused connections."""

import errno
import ipaddress
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from ctxlab.quick_json import decode
from ctxlab.readers.errors import RequestError, error_from
from ctxlab.readers.secrets import Secrets

CONNECT_SECONDS = 10
LARGEST_ANSWER = 16 << 20
"""Bytes. The longest reply that a model can write is well under a megabyte."""


class Http:
    def __init__(
        self,
        url: str,
        timeout: float,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        secrets: Secrets | None = None,
        *,
        streams: bool = False,
    ) -> None:
        """With `streams`, the timeout limits each silence and not the whole answer."""
        self._limits = aiohttp.ClientTimeout(
            None if streams else timeout,
            sock_read=timeout if streams else None,
            sock_connect=CONNECT_SECONDS,
        )
        self.url, self._timeout, self._query = url, timeout, query
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        self._secrets = secrets or Secrets()
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def open(self, path: str, body: bytes | None) -> AsyncIterator[aiohttp.ClientResponse]:
        """GET, or POST when there is a body. A redirect would take the key elsewhere, so fails."""
        method, url = "GET" if body is None else "POST", self.url + path
        try:
            async with self._connected().request(
                method, url, params=self._query, data=body, allow_redirects=False
            ) as response:
                yield response
        except aiohttp.ConnectionTimeoutError:
            raise RequestError(f"no connection to {self.url} in {CONNECT_SECONDS} s") from None
        except TimeoutError:
            raise RequestError(f"no answer from {self.url} in {self._timeout:g} s") from None
        except (aiohttp.ClientError, OSError, UnicodeError) as error:
            cause = self._secrets.hidden(cause_of(error))
            raise RequestError(f"no answer from {self.url}: {cause}") from None

    async def request(self, path: str, body: bytes | None = None) -> dict[str, Any]:
        """Return the JSON object that the server answers with. Raises RequestError."""
        async with self.open(path, body) as response:
            content = b"".join([chunk async for chunk in read_chunks(response)])
        text = self._secrets.hidden(
            content.decode(errors="replace"), in_reply=response.status == 200
        )
        if response.status != 200:
            raise error_from(response.status, text, response.headers)
        try:
            answer = decode(text)
        except (ValueError, RecursionError):
            answer = None
        if body is None and isinstance(answer, list):  # as Together lists its models
            return {"data": answer}
        if not isinstance(answer, dict):
            raise RequestError(f"{self.url}{path} answered {text[:200]!r}, not a JSON object")
        return answer

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _connected(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self._headers,
            timeout=self._limits,
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy_for(self.url),
        )
        return self._session


def proxy_for(url: str) -> str | None:
    """Return the environment's proxy. aiohttp's `trust_env` would look it up on every request."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    return None if local or proxy_bypass(host) else getproxies().get(parts.scheme)


def cause_of(error: Exception) -> str:
    """Return why a connection failed, without the password of any proxy that the error names."""
    refused = errno.ECONNREFUSED
    if getattr(error, "errno", None) == refused or f"[Errno {refused}]" in str(error):
        return "connection refused"
    return re.sub(r"[^\s/'\"]*:[^\s'\"]*@", "", str(error)) or type(error).__name__


async def read_chunks(
    response: aiohttp.ClientResponse, largest: int = LARGEST_ANSWER
) -> AsyncIterator[bytes]:
    """Yield the body as it comes. Raises RequestError past `largest` bytes."""
    size = 0
    async for chunk in response.content.iter_any():
        if (size := size + len(chunk)) > largest:
            raise RequestError(f"the answer is over {largest >> 20} MB", final=True)
        yield chunk
