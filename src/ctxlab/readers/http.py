"""JSON over reused connections, with a time-out on every request and failures sorted by kind."""

import asyncio
import ipaddress
import json
import os
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from ctxlab.errors import RefusedError

T = TypeVar("T")

CONNECT_SECONDS = 10
_TRANSIENT = {408, 409, 425, 429, 500, 502, 503, 504, 529}
_LASTING = re.compile(
    r"invalid (json schema|format|option)|must be of type|insufficient_quota|requires more system",
    re.IGNORECASE,
)
"""Ollama answers some bad requests with 500, and OpenAI an empty account with 429."""
_TOO_LONG = re.compile(
    r"exceeds? (the )?(\w+ )?context|context[ _](length|window|size)|(prompt|input) (is )?too long",
    re.IGNORECASE,
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class RequestError(Exception):
    def __init__(
        self, message: str, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.too_long = status == 413 or (status in (400, 500) and bool(_TOO_LONG.search(message)))
        lasting = self.too_long or _LASTING.search(message)
        self.transient = (status is None or status in _TRANSIENT) and not lasting
        self.throttled = self.transient and status in (429, 529)

    def pause(self, failures: int) -> float:
        """Seconds to wait after so many failures in a row."""
        backoff = min(0.25 * 2.0**failures, 30) * random.uniform(0.75, 1.25)
        return backoff if self.retry_after is None else self.retry_after


class Http:
    def __init__(
        self, url: str, timeout: float, headers: Mapping[str, str] | None = None, secret: str = ""
    ) -> None:
        self.url, self._timeout, self._secret = url, timeout, secret
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        self._session: aiohttp.ClientSession | None = None

    async def request(self, path: str, body: bytes | None = None) -> dict[str, Any]:
        """GET, or POST when there is a body. A redirect would take the key elsewhere, so fails."""
        self._session = self._session or self._connect()
        method = "GET" if body is None else "POST"
        try:
            async with self._session.request(
                method, self.url + path, data=body, allow_redirects=False
            ) as response:
                text = self._redacted((await response.read()).decode(errors="replace"))
        except TimeoutError:
            raise RequestError(f"no answer from {self.url} in {self._timeout:g} s") from None
        except aiohttp.ClientError as error:
            cause = self._redacted(str(error) or type(error).__name__)
            raise RequestError(f"no answer from {self.url}: {cause}") from None
        if response.status != 200:
            message = f"HTTP {response.status}: {' '.join(text.split())[:500]}"
            wait = _retry_after(response.headers)
            raise RequestError(message, status=response.status, retry_after=wait)
        try:
            answer = json.loads(text)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise RequestError(f"{self.url}{path} answered {text[:200]!r}, not a JSON object")
        return answer

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _connect(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=_proxy_for(self.url),
        )

    def _redacted(self, text: str) -> str:
        """A very short key is a placeholder, and hiding it would corrupt replies."""
        return text.replace(self._secret, "[key]") if len(self._secret) >= 8 else text


async def retrying(action: Callable[[], Awaitable[T]], retries: int) -> T:
    for failures in range(retries):
        try:
            return await action()
        except RequestError as error:
            if not error.transient:
                raise
            await asyncio.sleep(min(error.pause(failures), 30))
    return await action()


def encode(body: Mapping[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def count(value: object) -> int | None:
    """A token count from a provider's answer: unknown is None, never 0."""
    return value if type(value) is int and 0 <= value < 2**40 else None


def key_from(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key or not (key.isascii() and key.isprintable()):
        raise RefusedError(f"${variable} does not hold a key. Run: export {variable}=…")
    return key


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError):
        return None


def _proxy_for(url: str) -> str | None:
    """Looked up once: aiohttp's own `trust_env` does it on every request."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    return None if local or proxy_bypass(host) else getproxies().get(parts.scheme)
