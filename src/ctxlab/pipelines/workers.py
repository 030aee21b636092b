"""Where a function runs. Each worker takes one call at a time, so its tap sees only that cell."""

import asyncio
import json
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Protocol

from ctxlab.errors import InputError
from ctxlab.pipelines.calling import LONGEST_REPLY, Result, call, parameters_of, without_secrets


class Worker(Protocol):
    async def start(self, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """Return the arguments that it takes, and the files that it has read. Raises InputError."""

    async def call(self, request: bytes) -> Result: ...

    async def stop(self) -> None: ...


class ProcessWorker:
    """For `python:MODULE:FUNCTION`. A call that hangs is ended with its process."""

    def __init__(self, module: str, function: str, folder: Path) -> None:
        self._arguments, self._folder = ("-m", "ctxlab.pipelines.process", module, function), folder
        self._process: asyncio.subprocess.Process | None = None
        self._printed = TemporaryFile()  # noqa: SIM115 (closed by `stop`)

    async def start(self, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
        try:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-B", *self._arguments),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=self._printed,
                cwd=self._folder,
                env={**os.environ, **environment},
                start_new_session=True,  # so that Ctrl-C lets its call finish
                limit=16 * LONGEST_REPLY,
            )
        except OSError as error:
            raise InputError(f"it cannot be started in {self._folder}: {error.strerror}.") from None
        loaded = await self._answer()
        if "error" in loaded:
            raise InputError(loaded["error"])
        return loaded["parameters"], loaded["files"]

    async def call(self, request: bytes) -> Result:
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(json.loads(request)["arguments"]).encode() + b"\n")
        result: Result = await self._answer()
        return result

    async def stop(self) -> None:
        if self._process:
            # One that has died may have left children.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            await self._process.wait()
        self._printed.close()

    async def _answer(self) -> Any:
        assert self._process and self._process.stdout
        if (line := await self._process.stdout.readline()).endswith(b"\n"):
            return json.loads(line)
        status = await self._process.wait()
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - 2000))
        last = without_secrets(self._printed.read().decode(errors="replace")).strip() or "nothing"
        raise InputError(f"the pipeline's process ended with status {status}. It printed: {last}")


class ThreadWorker:
    """For a function passed to `ctxlab.run`. A call that hangs is left behind in its thread."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._loop = function, _shared_loop()
        self._calls: queue.Queue[tuple[dict[str, Any], Future[Result]] | None] = queue.Queue()
        self._environment: Mapping[str, str] = {}

    async def start(self, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
        self._environment = environment
        threading.Thread(target=self._serve, daemon=True).start()
        return parameters_of(self._function), []

    async def call(self, request: bytes) -> Result:
        before = {name: os.environ.get(name) for name in self._environment}
        os.environ.update(self._environment)
        result: Future[Result] = Future()
        result.set_running_or_notify_cancel()
        self._calls.put((json.loads(request)["arguments"], result))
        try:
            return await asyncio.wrap_future(result)
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value

    async def stop(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while waiting := self._calls.get():
            waiting[1].set_result(call(self._function, waiting[0], self._run))

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


@cache
def _shared_loop() -> asyncio.AbstractEventLoop:
    """Return the loop of every async function in this process, since they share their clients."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # the call that raised it gets it too
                loop.run_forever()

    threading.Thread(target=serve, daemon=True).start()
    return loop
