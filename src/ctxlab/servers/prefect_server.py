"""The Prefect server that records a wave: the user's if one is configured, else a local one."""

import json
import os
import re
import sys
from dataclasses import dataclass

from ctxlab.errors import RefusedError
from ctxlab.progress import say
from ctxlab.servers import daemon
from ctxlab.servers.prefect_settings import Setting, setting
from ctxlab.servers.probe import LOOPBACK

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
DRAIN = ("/api/task_runs/count", json.dumps({"task_runs": _ENDED}))

_handed_out: set[str] = set()


@dataclass(frozen=True)
class PrefectServer:
    api_url: str
    ui_url: str
    own: bool


def ensure() -> PrefectServer:
    configured = setting("api.url")
    if configured and not _is_ours(configured.value.rstrip("/")):
        return _users_server(configured)
    url = daemon.ensure(NAME, _launch, USUAL_PORT)
    _handed_out.add(f"{url}/api")
    return PrefectServer(f"{url}/api", f"{url}/v2", own=True)  # other links open the old UI


def _is_ours(api_url: str) -> bool:
    """Our own address comes back as a setting once a caller has pointed Prefect at it."""
    server = daemon.recorded(NAME)
    running = server is not None and api_url == f"{server.url}/api" and server.process.alive()
    return running or api_url in _handed_out


def _users_server(configured: Setting) -> PrefectServer:
    api_url = configured.value.rstrip("/")
    if problem := _problem(api_url):
        shown = re.sub(r"//[^/]*@", "//", api_url)
        raise RefusedError(
            f"The Prefect server at {shown} does not answer ({problem}). Start it with "
            f"`prefect server start`, or correct PREFECT_API_URL in {configured.origin}, or "
            "remove it there and ctxlab will start a local server."
        )
    ui_url = setting("ui_url")
    return PrefectServer(api_url, ui_url.value.rstrip("/") if ui_url else _ui(api_url), own=False)


def _problem(api_url: str) -> str | None:
    import ssl
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError
    from urllib.request import urlopen

    if not api_url.startswith(("http://", "https://")):
        return "the address must begin with http:// or https://"
    try:
        with urlopen(re.sub(r"//[^/]*@", "//", api_url) + "/health", timeout=10) as reply:
            page = reply.headers.get_content_type() == "text/html" and reply.url.startswith(api_url)
            return "that is a web page; the address usually ends in /api" if page else None
    except HTTPError as error:  # credentials are for Prefect's client to present
        return None if error.code in (401, 403) else f"HTTP {error.code}"
    except URLError as error:  # and so are its settings for certificates
        return None if isinstance(error.reason, ssl.SSLCertVerificationError) else str(error.reason)
    except (OSError, HTTPException, ValueError) as error:
        return str(error)


def _ui(api_url: str) -> str:
    if cloud := re.fullmatch(r"https://api\.(.+)/api/accounts/(.+)/workspaces/(.+)", api_url):
        return "https://app.{}/account/{}/workspace/{}".format(*cloud.groups())
    return api_url.removesuffix("/api")


def _launch(port: int) -> daemon.Launch:
    say("Starting the local Prefect server")
    folder = daemon.folder(NAME)
    env = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
    env |= SETTINGS | {
        "PREFECT_HOME": str(folder),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        # By default any web page that the user opens may call the API.
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": f"http://{LOOPBACK}:{port}",
    }
    command = [sys.executable, "-P", "-m", "uvicorn", "--host", LOOPBACK, "--port", str(port)]
    command += ["--no-access-log", "--factory", "prefect.server.api.server:create_app"]
    return daemon.Launch(command, env, "/api/health", DRAIN)
