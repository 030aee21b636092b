"""Plain HTTP/1.1 straight to a server, with llhttp to read the answers.

Only a server this near can answer fast enough for the client's own work to count. It costs half
of what aiohttp does for a request.
"""

import asyncio
import time
import zlib
from collections.abc import Mapping
from typing import cast
from urllib.parse import urlsplit

import httptools

from ctxlab.readers.transport import CONNECT_SECONDS, NoConnectionError, Response

IDLE_SECONDS = 4
"""Many servers hang up after five, and a request that crossed their goodbye would be lost."""


class Plain:
    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        self._address, self._timeout = urlsplit(url), timeout
        fixed = {"Host": self._address.netloc, "User-Agent": "ctxlab", "Accept": "*/*"}
        fixed |= {"Accept-Encoding": "identity", **headers}
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in fixed.items())
        self._idle: list[_Connection] = []

    async def exchange(self, path: str, body: bytes | None) -> Response:
        method, size = ("GET", "") if body is None else ("POST", f"Content-Length: {len(body)}\r\n")
        head = f"{method} {self._address.path}{path} HTTP/1.1\r\n{self._headers}{size}\r\n"
        connection = self._kept() or await self._connect()
        try:
            response = await connection.ask(head.encode() + (body or b""), self._timeout)
        except BaseException:  # a late answer must never be taken for the next request's
            connection.drop()
            raise
        self._idle.append(connection)
        return _unpacked(response)

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().drop()
        await asyncio.sleep(0)  # the loop closes the sockets

    def _kept(self) -> "_Connection | None":
        while self._idle:
            if (connection := self._idle.pop()).reusable:
                return connection
            connection.drop()
        return None

    async def _connect(self) -> "_Connection":
        host, port = self._address.hostname or "", self._address.port or 80
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                made = loop.create_connection(_Connection, host, port, happy_eyeballs_delay=0.25)
                return (await made)[1]
        except TimeoutError:
            raise NoConnectionError from None


def _unpacked(response: Response) -> Response:
    """Some gateways compress an answer though they were asked not to."""
    if response.headers.get("content-encoding", "").lower() not in ("gzip", "deflate"):
        return response
    try:
        return response._replace(body=zlib.decompress(response.body, 32 + zlib.MAX_WBITS))
    except zlib.error as error:
        raise ConnectionError(f"what it sent cannot be unpacked ({error})") from None


class _Connection(asyncio.Protocol):
    """One request at a time. The parser calls the methods that begin with `on_`."""

    _socket: asyncio.Transport

    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # those that aiohttp allows an answer
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._answer: asyncio.Future[Response] | None = None
        self._headers: dict[str, str] = {}
        self._body: list[bytes] = []
        self._ends_at_close = False
        self._used = self._deadline = 0.0
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def reusable(self) -> bool:
        return not self._socket.is_closing() and time.monotonic() - self._used < IDLE_SECONDS

    def ask(self, request: bytes, timeout: float) -> asyncio.Future[Response]:
        self._answer, self._deadline = self._loop.create_future(), self._loop.time() + timeout
        self._alarm = self._alarm or self._loop.call_at(self._deadline, self._ring)
        self._socket.write(request)
        if self._socket.is_closing():
            self._fail("the server hung up")
        return self._answer

    def drop(self) -> None:
        self._socket.abort()
        if self._alarm:
            self._alarm.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(f"what it sent is not HTTP ({error})")

    def connection_lost(self, error: Exception | None) -> None:
        if self._ends_at_close and not error:
            self.on_message_complete()
        self._fail("the server hung up")

    def on_message_begin(self) -> None:
        self._headers, self._body = {}, []
        if not self._answer or self._answer.done():
            self._fail("it answered unasked")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        chunked = "chunked" in self._headers.get("transfer-encoding", "").lower()
        self._ends_at_close = not chunked and "content-length" not in self._headers

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self._ends_at_close, self._used = False, time.monotonic()
        if (status := self._parser.get_status_code()) < 200:
            return  # the real answer follows
        if self._answer and not self._answer.done():
            self._answer.set_result(Response(status, self._headers, b"".join(self._body)))
        # A server may refuse a request before it has read all of it.
        if not self._parser.should_keep_alive() or self._socket.get_write_buffer_size():
            self.drop()

    def _ring(self) -> None:
        """One alarm serves many requests, since setting one for each is dear."""
        self._alarm = None
        if not self._answer or self._answer.done():
            return
        if self._loop.time() < self._deadline:  # it was set for an earlier request
            self._alarm = self._loop.call_at(self._deadline, self._ring)
        else:
            self._answer.set_exception(TimeoutError())

    def _fail(self, cause: str) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_exception(ConnectionError(cause))
        self.drop()
