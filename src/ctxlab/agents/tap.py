"""The wire tap: a proxy that passes model calls on unchanged, records them, and does no more."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web

from ctxlab.agents.request import PATHS, Request
from ctxlab.agents.response import Answer, read_answer
from ctxlab.agents.upstream import Source, Stream
from ctxlab.readers.errors import RequestError

LARGEST_REQUEST = 64 << 20
DRAIN_SECONDS = 5
"""An agent may exit on the last event of a stream, before the provider has closed it."""


@dataclass(frozen=True, slots=True)
class Capture:
    request: Request
    seconds: float
    answer: Answer | None = None
    error: RequestError | None = None
    """With neither, the agent was ended while it waited."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Kept for resending, and never stored."""


async def exchange(
    source: Source,
    request: Request,
    headers: Mapping[str, str],
    relay: Callable[[Stream, bytes], Awaitable[None]] | None = None,
) -> Capture:
    started, body = time.perf_counter(), bytearray()
    answer = error = None
    try:
        async with source.open(request, headers) as stream:
            async for chunk in stream.chunks:
                body += chunk
                if relay:
                    await relay(stream, chunk)
        if stream.status != 200:
            said = " ".join(body.decode(errors="replace").split())[:500]
            raise RequestError(f"HTTP {stream.status}: {said}", status=stream.status)
        answer = read_answer(request.protocol, bytes(body))
    except RequestError as caught:
        error = caught
    except ValueError as caught:
        error = RequestError(str(caught))
    return Capture(request, time.perf_counter() - started, answer, error, headers)


class Tap:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._captures: asyncio.Queue[Capture | None] = asyncio.Queue()
        self._open: set[asyncio.Task[object]] = set()

    async def captures(self) -> AsyncIterator[Capture]:
        """Each call as it ends, until `close`."""
        while capture := await self._captures.get():
            yield capture

    def close(self) -> None:
        self._captures.put_nowait(None)

    @asynccontextmanager
    async def serve(self, port: socket.socket) -> AsyncIterator[None]:
        app = web.Application(client_max_size=LARGEST_REQUEST)
        for path in PATHS.values():
            app.router.add_post(f"/v1{path}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, port).start()
            yield
            if self._open:
                await asyncio.wait(self._open, timeout=DRAIN_SECONDS)
        finally:
            for task in self._open:
                task.cancel()
            await runner.cleanup()

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        protocol = next(name for name, path in PATHS.items() if incoming.path.endswith(path))
        try:
            request = Request.read(protocol, await incoming.read())
        except (ValueError, RecursionError, ConnectionError):
            return _refusal(400, "the body is not a JSON object")
        if hosted := request.hosted_tools:
            cause = f"the tap does not pass on {hosted[0]}, which would reach past the lock"
            self._captures.put_nowait(Capture(request, 0, error=RequestError(cause, status=403)))
            return _refusal(403, cause)
        response, started = web.StreamResponse(), time.perf_counter()

        async def relay(stream: Stream, chunk: bytes) -> None:
            with suppress(ConnectionError):  # the call is metered even if the agent has gone
                if not response.prepared:
                    response.set_status(stream.status)
                    response.headers.update(stream.headers)
                    await response.prepare(incoming)
                await response.write(chunk)

        task = asyncio.current_task()
        assert task
        self._open.add(task)
        task.add_done_callback(self._open.discard)
        try:
            capture = await exchange(self._source, request, dict(incoming.headers), relay)
        except asyncio.CancelledError:
            self._captures.put_nowait(Capture(request, time.perf_counter() - started))
            raise
        self._captures.put_nowait(capture)
        return response if response.prepared else _refusal(502, str(capture.error))


def _refusal(status: int, cause: str) -> web.Response:
    error = {"type": "api_error", "message": f"ctxlab: {cause}"}
    return web.json_response({"type": "error", "error": error}, status=status)
