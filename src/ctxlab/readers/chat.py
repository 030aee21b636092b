"""A chat model as a reader: send with retries, observe, reconcile, record."""

import asyncio
import time
from dataclasses import replace
from typing import Protocol

from ctxlab.delivery.observer import Exchange, Observer, Probe, messages_in
from ctxlab.delivery.prompt import Prompt
from ctxlab.delivery.receipt import Failure, Model, Observation, Receipt, reconcile
from ctxlab.grading.grader import Outcome
from ctxlab.readers.driver import driver_for
from ctxlab.readers.http import LONGEST_PAUSE, RequestError
from ctxlab.readers.reader import Call, CallFailedError, Job, Kind, Log, Reply
from ctxlab.readers.spec import ReaderSpec
from ctxlab.readers.throttle import Throttle

PATIENCE = 3
"""A rate limit gets this many times the retries of another failure."""


class Backend(Protocol):
    """Speaks one protocol, one request at a time."""

    model: str

    async def identify(self) -> str | None: ...

    def encode(self, prompt: Prompt) -> bytes: ...

    async def send(self, request: bytes) -> Reply:
        """Raises RequestError."""

    async def observer(self, log: Log) -> Observer:
        """The strongest observer that this server allows, found out live."""

    def fix(self, failure: CallFailedError) -> str: ...

    async def close(self) -> None: ...


class ChatReader:
    def __init__(self, spec: ReaderSpec, backend: Backend, concurrency: int) -> None:
        self.pin: str | None = None
        self._retries, self._backend = spec.retries, backend
        self._throttle = Throttle(concurrency)
        self._observer: Observer | None = None

    async def identify(self) -> str | None:
        self._observer = None
        return await self._backend.identify()

    async def canary(self, job: Job, log: Log) -> Call:
        try:
            self._observer = self._observer or await self._backend.observer(log)
        except RequestError as error:
            raise CallFailedError(str(error)) from None
        prompt = job.prompt(job.task.prompt)
        return await self._call(prompt, self._backend.encode(prompt), "canary", log)

    async def attempt(self, job: Job, log: Log) -> Outcome:
        async def ask(prompt: Prompt, kind: Kind = "cell") -> Reply:
            request = self._backend.encode(prompt)
            reply = log.recall(request) or (await self._call(prompt, request, kind, log)).reply
            assert reply
            return reply

        return await driver_for(job.treatment).drive(job, ask)

    def fix(self, failure: CallFailedError) -> str:
        return self._backend.fix(failure)

    async def close(self) -> None:
        await self._backend.close()

    async def _call(self, prompt: Prompt, request: bytes, kind: Kind, log: Log) -> Call:
        call = await self._send(request, kind, log)
        assert call.reply and self._observer, "the gates come first"
        exchange = Exchange(prompt, request, call.reply.model, call.reply.input_tokens)
        try:
            seen = await self._observer.observe(exchange, self._probe(log))
        except (RequestError, CallFailedError) as error:
            silent = Failure("unobserved", f"the observer got no answer ({error})")
            seen = Observation(self._observer.proof, "", Model(None, None), (silent,))
        self.pin = self.pin or seen.model.digest  # a hosted model names itself only in a reply
        asked = Model(self._backend.model, self.pin)
        receipt = reconcile(prompt, messages_in(request), seen, asked)
        observed = None if receipt.passed else seen.text
        call = Call(
            kind, request, call.seconds, call.reply, receipt, None, seen.model.digest, observed
        )
        await log.record(call)
        if not receipt.passed:
            raise CallFailedError(receipt.cause, receipt)
        return call

    def _probe(self, log: Log) -> Probe:
        async def probe(prompt: Prompt) -> int | None:
            request = self._backend.encode(replace(prompt, max_tokens=1))
            call = await self._send(request, "canary", log)
            await log.record(call)
            return call.reply.input_tokens if call.reply else None

        return probe

    async def _send(self, request: bytes, kind: Kind, log: Log) -> Call:
        """Every failed try is recorded here. The one that succeeds still needs its receipt."""
        failures = throttles = 0
        while True:
            try:
                async with self._throttle.slot():
                    started = time.perf_counter()
                    reply = await self._backend.send(request)
                return Call(kind, request, time.perf_counter() - started, reply)
            except RequestError as caught:
                error = caught
            receipt = (
                Receipt("none", (Failure("too_long", str(error)),)) if error.too_long else None
            )
            seconds = time.perf_counter() - started
            pause = error.pause(failures + throttles)
            if error.throttled and pause <= LONGEST_PAUSE:
                self._throttle.back_off(pause)
            await log.record(Call(kind, request, seconds, receipt=receipt, error=str(error)))
            throttles += error.throttled
            failures += not error.throttled
            spent = failures > self._retries or throttles > self._retries * PATIENCE
            if not error.transient or spent or pause > LONGEST_PAUSE:
                raise CallFailedError(receipt.cause if receipt else str(error), receipt)
            if not error.throttled:
                await asyncio.sleep(pause)
