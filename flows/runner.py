"""Running a flow in this process, on the right Prefect server and without Prefect's chatter."""

import asyncio
import importlib
import logging
import queue
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from ctxlab.errors import CtxlabError, RefusedError
from ctxlab.execution.handover import HANDOVER, Handover
from ctxlab.execution.run import Run
from ctxlab.experiment.plan import Plan
from ctxlab.progress import say
from ctxlab.servers import daemon, prefect_server

STARTS = 6


def run_flow(path: str, given: Handover, plan: Plan, **parameters: object) -> Run:
    """`path` is `module.flow`. The store holds the result, so losing Prefect loses nothing."""
    module, name = path.split(".")
    with daemon.in_use(), ThreadPoolExecutor(1) as pool:
        warming = threading.Thread(target=_warm_up, args=[plan], daemon=True)
        warming.start()
        starting = pool.submit(prefect_server.ensure)
        flow = getattr(importlib.import_module(f"ctxlab.flows.{module}"), name)
        server = starting.result()
        warming.join()
        try:
            _complete(_call(flow, server, given, parameters))
        except CtxlabError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if _is_prefects(error) and given.run:
                say(f"Prefect did not record the end of this run ({error}). The store has it.")
            elif _is_prefects(error):
                raise RefusedError(f"Prefect would not start the flow: {error}") from None
            elif not isinstance(error, asyncio.CancelledError) or not given.run:
                raise
    assert given.run
    return given.run


async def _call(
    flow: Any, server: prefect_server.PrefectServer, given: Handover, parameters: dict[str, object]
) -> None:
    from prefect import settings

    ours: dict[Any, object] = {
        settings.PREFECT_API_URL: server.api_url,
        settings.PREFECT_LOGGING_TO_API_ENABLED: False,
        settings.PREFECT_CLIENT_MAX_RETRIES: 2,
    }
    HANDOVER.set(given)
    with settings.temporary_settings(ours), _quiet():
        try:
            state = await _started(flow, given, parameters)
            if state.name not in ("Completed", "Refused", "Incomplete"):
                await state.result()
        except Exception as error:
            if _is_prefects(error):
                _drop_events()
            raise


async def _started(flow: Any, given: Handover, parameters: dict[str, object]) -> Any:
    """A server that is still recording an earlier wave may say 503 for longer than its client,
    whose retries are kept few for the sake of a dead server, will wait."""
    from httpx import HTTPStatusError

    for _ in range(STARTS - 1):
        try:
            return await flow(**parameters, return_state=True)
        except HTTPStatusError as error:
            if given.run or error.response.status_code != 503:
                raise
            say("The Prefect server is busy. Trying again.")
    return await flow(**parameters, return_state=True)


def _drop_events() -> None:
    """At exit Prefect would try a dead server for seven seconds with each event that it holds."""
    from prefect.events.worker import EventsWorker

    logging.getLogger("prefect.events.clients").disabled = True  # for the one that is in hand
    with suppress(queue.Empty, AttributeError):  # it offers no public way
        held = EventsWorker.instance()._queue
        while held.get_nowait():
            held.task_done()


def _complete(work: Coroutine[Any, Any, None]) -> None:
    """A notebook already runs an event loop in this thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    return asyncio.run(work)


def _warm_up(plan: Plan) -> None:
    for spec in plan.readers.values():
        with suppress(CtxlabError):  # the identity gate will meet it again, and record it
            spec.warm_up()


def _is_prefects(error: BaseException) -> bool:
    import httpx

    return isinstance(error, httpx.HTTPError) or "Failed to reach API" in str(error)


@contextmanager
def _quiet() -> Iterator[None]:
    names = ("prefect", "prefect.flow_runs", "prefect.task_runs", "prefect._internal")
    before = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in before:
        logger.setLevel(logging.CRITICAL)
    # It ignores its level, and prints in full each event that it could not send, even at exit.
    logging.getLogger("prefect._internal.concurrency").disabled = True
    try:
        yield
    finally:
        for logger, level in before.items():
            logger.setLevel(level)
