"""The Prefect server that records a wave: the user's if one is configured, else a local one."""

import os
import re
import sys
from dataclasses import dataclass

import httpx

from ctxlab.errors import RefusedError
from ctxlab.progress import say
from ctxlab.servers import daemon

NAME = "prefect"
USUAL_PORT = 4200

SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_ENABLED": "true",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",  # a client registers those that it saves
    # These serve automations, paused flows and worker clean-up, and poll even when idle.
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_PAUSE_EXPIRATIONS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS": "60",
    "PREFECT_SERVER_SERVICES_LATE_RUNS_LOOP_SECONDS": "15",
    # Unbatched, recording a task run costs the server several times what it costs the client.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
}

# Task runs are recorded from a queue in memory: the count of ended ones grows until it is empty.
_ENDED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}}
DRAIN = ("/api/task_runs/count", {"task_runs": _ENDED})

_local_urls: set[str] = set()


@dataclass(frozen=True)
class PrefectServer:
    api_url: str
    ui_url: str
    own: bool


def ensure(api_url: str | None = None, ui_url: str | None = None) -> PrefectServer:
    """Return the server at these addresses if it answers; without them, the local one."""
    if api_url and not _is_ours(api_url := api_url.rstrip("/")):
        if cause := problem(api_url):
            raise RefusedError(
                f"The Prefect server at {_without_password(api_url)} does not answer ({cause}). "
                "Start it with `prefect server start`, or correct PREFECT_API_URL in the "
                "environment or wherever `prefect config view` says that it is set, or remove it "
                "there and ctxlab will start a local server."
            )
        return PrefectServer(api_url, (ui_url or api_url).rstrip("/"), own=False)
    url = daemon.ensure(NAME, _launch, USUAL_PORT)
    _local_urls.add(f"{url}/api")
    return PrefectServer(f"{url}/api", f"{url}/v2", own=True)  # other links open the old UI


def _is_ours(api_url: str) -> bool:
    """Whether this is the local server's address, which a caller may have put in the settings."""
    server = daemon.recorded(NAME)
    running = server is not None and api_url == f"{server.url}/api" and server.process.alive()
    return running or api_url in _local_urls


def problem(api_url: str) -> str | None:
    """Why the server fails its health check, or None.

    Credentials and certificates are left to Prefect's client, so this sends and checks none.
    """
    try:
        reply = httpx.get(f"{_without_password(api_url)}/health", timeout=10, verify=False)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return str(error)
    if reply.is_success and reply.headers.get("content-type", "").startswith("text/html"):
        return "that is a web page; the address usually ends in /api"
    failed = reply.is_error and reply.status_code not in (401, 403)
    return f"HTTP {reply.status_code}" if failed else None


def _without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def _launch(port: int) -> daemon.Launch:
    say("Starting the local Prefect server")
    folder = daemon.folder(NAME)
    env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
    env |= SETTINGS | {
        "PREFECT_HOME": str(folder),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
    }
    app = "prefect.server.api.server:create_app"
    command = [sys.executable, "-P", "-m", "ctxlab.servers.same_origin", app, str(port)]
    return daemon.Launch(command, env, "/api/health", DRAIN)
