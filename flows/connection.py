"""Prefect's client, set up to keep quiet and to give up quickly on a server that has gone."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from prefect import settings
from prefect.events import Event
from prefect.events.clients import EventsClient, get_events_client
from prefect.events.worker import EventsWorker

from ctxlab.servers.prefect_server import problem

RETRIES = 2
POLL_SECONDS = 3
LOGGERS = ("prefect", "prefect.client", "prefect.flow_runs", "prefect.task_runs")
# These also write after the flow has ended, when Prefect sends the events that it still holds.
EXIT_LOGGERS = ("EventsWorker", "prefect.events.clients", "prefect._internal.concurrency")


class _Events(EventsClient):
    """Prefect's own client would try a dead server for seven seconds with each event."""

    server_lost = False

    async def __aenter__(self) -> Self:
        self.client = await get_events_client(reconnection_attempts=RETRIES).__aenter__()
        return await super().__aenter__()

    async def __aexit__(self, *error: Any) -> None:
        await self.client.__aexit__(*error)

    async def _emit(self, event: Event) -> None:
        if not self.server_lost:
            await self.client.emit(event)


@contextmanager
def connected(api_url: str) -> Iterator[None]:
    """Point Prefect at this server. Requests are retried only while its health check passes."""
    ours: dict[Any, object] = {
        settings.PREFECT_API_URL: api_url,
        settings.PREFECT_LOGGING_TO_API_ENABLED: False,
        settings.PREFECT_CLIENT_MAX_RETRIES: RETRIES,
    }
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            current.client.max_retries = 0 if problem(api_url) else RETRIES

    with _quiet(), settings.temporary_settings(ours) as current:
        _Events.server_lost = False
        EventsWorker.set_client_override(_Events)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            EventsWorker.set_client_override(None)
            _Events.server_lost = not current.client.max_retries


@contextmanager
def _quiet() -> Iterator[None]:
    for name in EXIT_LOGGERS:
        logging.getLogger(name).disabled = True
    before = {logger: logger.level for logger in map(logging.getLogger, LOGGERS)}
    for logger in before:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="prefect|pydantic")
            yield
    finally:
        for logger, level in before.items():
            logger.setLevel(level)
