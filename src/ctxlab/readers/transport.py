"""A transport carries one request's bytes to a server and back, on reused connections."""

import asyncio
import ipaddress
import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

CONNECT_SECONDS = 10
_PLAIN = re.compile(r"http://[\w.:\[\]-]+(/[\w~-][\w.~-]*)*", re.ASCII)
"""An address that needs no encryption, and no encoding of its host or path."""


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Found by their names in lower case."""
    body: bytes


class NoConnectionError(OSError):
    """The server neither took the connection nor refused it in time."""


class Transport(Protocol):
    async def exchange(self, path: str, body: bytes | None) -> Response:
        """GET, or POST when there is a body. It follows no redirect. Raises OSError."""

    async def close(self) -> None: ...


def transport_for(url: str, headers: Mapping[str, str], timeout: float) -> Transport:
    """An answer that takes more than `timeout` seconds raises TimeoutError."""
    proxy = proxy_for(url)
    usual_loop = isinstance(asyncio.get_running_loop(), asyncio.BaseEventLoop)  # not uvloop
    if usual_loop and not proxy and _PLAIN.fullmatch(url):
        from ctxlab.readers.transports.plain import Plain

        return Plain(url, headers, timeout)
    from ctxlab.readers.transports.general import General

    return General(url, headers, timeout, proxy)


def proxy_for(url: str) -> str | None:
    """Looked up once: aiohttp's own `trust_env` does it on every request."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    return None if local or proxy_bypass(host) else getproxies().get(parts.scheme)
