"""JSON over reused connections, with a time-out on every request and failures sorted by kind."""

import asyncio
import errno
import os
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from ctxlab.errors import RefusedError
from ctxlab.quick_json import decode
from ctxlab.readers.transport import CONNECT_SECONDS, NoConnectionError, Transport, transport_for

T = TypeVar("T")

LONGEST_PAUSE = 600
"""A provider that asks for a longer wait, in seconds, is down as far as this run goes."""
SHORTEST_KEY = 7
"""Anything shorter is a placeholder such as "ollama", and hiding it would corrupt replies."""
_TRANSIENT = {408, 409, 425, 429, 500, *range(502, 600)}
_LASTING = re.compile(
    r"invalid (json schema|format|option)|must be of type|requires more system"
    r"|insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
    r"|request too large",
    re.IGNORECASE,
)
"""Ollama answers some bad requests with 500. Providers give 429 for an empty account or a spent
budget, and for a request that is larger than a whole minute's allowance."""
_TOO_LONG = re.compile(
    r"exceeds? (the )?(\w+ )?context|context[ _](length|window|size|limit)"
    r"|(prompt|input) (is )?too long|maximum model length",
    re.IGNORECASE,
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class RequestError(Exception):
    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        final: bool = False,
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        worded = status in (400, 422, 500) and bool(_TOO_LONG.search(message))
        self.too_long = status == 413 or worded
        lasting = final or self.too_long or _LASTING.search(message)
        self.transient = (status is None or status in _TRANSIENT) and not lasting
        self.throttled = self.transient and status in (429, 529)

    def pause(self, failures: int) -> float:
        """Seconds to wait after so many failures in a row."""
        return self.retry_after or min(0.25 * 2.0**failures, 30) * random.uniform(0.75, 1.25)


class Http:
    def __init__(
        self, url: str, timeout: float, headers: Mapping[str, str] | None = None, secret: str = ""
    ) -> None:
        self.url, self._timeout, self._secret = url, timeout, spellings(secret)
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        self._transport: Transport | None = None

    async def request(self, path: str, body: bytes | None = None) -> dict[str, Any]:
        """GET, or POST when there is a body. A redirect would take the key elsewhere, so fails."""
        self._transport = self._transport or transport_for(self.url, self._headers, self._timeout)
        try:
            response = await self._transport.exchange(path, body)
        except NoConnectionError:
            raise RequestError(f"no connection to {self.url} in {CONNECT_SECONDS} s") from None
        except TimeoutError:
            raise RequestError(f"no answer from {self.url} in {self._timeout:g} s") from None
        except (OSError, UnicodeError) as error:
            cause = self._redacted(_cause(error))
            raise RequestError(f"no answer from {self.url}: {cause}") from None
        text = self._redacted(response.body.decode(errors="replace"))
        if response.status != 200:
            message = f"HTTP {response.status}: {' '.join(text.split())[:500]}"
            wait, final = _retry_after(response.headers), response.headers.get("x-should-retry")
            raise RequestError(
                message, status=response.status, retry_after=wait, final=final == "false"
            )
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
        if self._transport:
            await self._transport.close()

    def _redacted(self, text: str) -> str:
        return self._secret.sub("[key]", text) if self._secret else text


async def retrying(action: Callable[[], Awaitable[T]], retries: int) -> T:
    for failures in range(retries):
        try:
            return await action()
        except RequestError as error:
            if not error.transient or (pause := error.pause(failures)) > LONGEST_PAUSE:
                raise
            await asyncio.sleep(pause)
    return await action()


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


def spellings(key: str) -> re.Pattern[str] | None:
    """A server that echoes the key may escape its punctuation, as JSON or as a URL."""
    if len(key) < SHORTEST_KEY:
        return None
    parts = (
        c if c.isalnum() else rf"(?:\\{{0,3}}{re.escape(c)}|(?:\\{{1,2}}u00|%)(?i:{ord(c):02x}))"
        for c in key
    )
    return re.compile("".join(parts))


def _cause(error: Exception) -> str:
    """A name with several addresses gives all their failures in one text, with no number."""
    refused = errno.ECONNREFUSED
    if getattr(error, "errno", None) == refused or f"[Errno {refused}]" in str(error):
        return "connection refused"
    return str(error) or type(error).__name__


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) / per_second
    try:
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    except (KeyError, ValueError, OverflowError):
        return None
