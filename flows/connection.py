"""Prefect's client, set up to keep quiet and to give up quickly on a server that has gone."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import settings
from prefect.events.clients import PrefectEventsClient
from prefect.events.worker import EventsWorker, emit_events_to_cloud

from ctxlab.servers.prefect_server import problem

RETRIES = 2
POLL_SECONDS = 3
LOGGERS = ("prefect", "prefect.client", "prefect.flow_runs", "prefect.task_runs")
# These also write after the flow has ended, when Prefect sends the events that it still holds.
EXIT_LOGGERS = ("EventsWorker", "prefect.events.clients", "prefect._internal.concurrency")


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
        # By default each event tries a dead server for seven seconds. Prefect emits no events
        # through a client that is not one of its own classes.
        if not emit_events_to_cloud():
            options = {"api_url": api_url, "reconnection_attempts": RETRIES}
            EventsWorker.set_client_override(PrefectEventsClient, **options)
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            EventsWorker.set_client_override(None)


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
