"""A pipeline's workers, each with a tap of its own. They are started as calls need them."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from ctxlab.agents.spec import DUMMY_KEY
from ctxlab.agents.tap import Capture, Tap
from ctxlab.errors import InputError
from ctxlab.pipelines.calling import Result
from ctxlab.pipelines.model_server import ModelServer
from ctxlab.pipelines.spec import PipelineSpec
from ctxlab.pipelines.workers import Worker

LOAD_SECONDS = 600


@dataclass
class Started:
    worker: Worker
    tap: Tap | None
    closing: AsyncExitStack = field(default_factory=AsyncExitStack)
    parameters: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


class Pool:
    def __init__(self, spec: PipelineSpec, server: ModelServer | None, concurrency: int) -> None:
        self._spec, self._server = spec, server
        self._free = asyncio.Semaphore(spec.most_workers(concurrency))
        self._idle: list[Started] = []
        self.check: Callable[[Started], None] = lambda started: None
        """Raises InputError for a worker that has loaded other code than the first."""

    async def first(self) -> Started:
        """Raises InputError."""
        self._idle = self._idle or [await self._start()]
        return self._idle[0]

    async def call(self, request: bytes) -> tuple[Result, list[Capture], float]:
        """Return the result, the model calls that it made, and its seconds."""
        async with self._free:
            try:
                started = self._idle.pop() if self._idle else await self._start()
            except InputError as error:
                return Result(error=str(error)), [], 0
            began, healthy = asyncio.get_running_loop().time(), False
            try:
                async with asyncio.timeout(self._spec.timeout):
                    result, healthy = await started.worker.call(request), True
            except TimeoutError:
                limit = f"{self._spec.timeout:g} s"
                result = Result(error=f'the pipeline gave no answer in {limit}, its "timeout"')
            except InputError as error:
                result = Result(error=str(error))
            finally:
                seconds = asyncio.get_running_loop().time() - began
                if not healthy:
                    await started.closing.aclose()
            captures = await started.tap.drain() if started.tap else []
            if healthy:
                self._idle.append(started)
            return result, captures, seconds

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().closing.aclose()

    async def _start(self) -> Started:
        server, environment = self._server, {}
        tap = Tap(server, self._spec.retries, server.upstream) if server else None
        started = Started(self._spec.new_worker(), tap)
        try:
            if tap:
                port = socket.create_server(("127.0.0.1", 0))
                environment = _pointing_at(f"http://127.0.0.1:{port.getsockname()[1]}")
                environment |= dict.fromkeys(self._spec.missing_keys(), DUMMY_KEY)
                await started.closing.enter_async_context(tap.serve(port))
            started.closing.push_async_callback(started.worker.stop)
            async with asyncio.timeout(LOAD_SECONDS):
                started.parameters, started.files = await started.worker.start(environment)
            self.check(started)
        except BaseException as error:
            await started.closing.aclose()
            if isinstance(error, TimeoutError):
                raise InputError(f"it took over {LOAD_SECONDS} s to load.") from None
            raise
        return started


def _pointing_at(url: str) -> dict[str, str]:
    """LangChain and LlamaIndex read OPENAI_API_BASE."""
    direct = ",".join(
        filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"))
    )
    return {
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{url}/v1"),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"), url),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), direct),
    }
