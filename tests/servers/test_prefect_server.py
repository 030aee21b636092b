import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ctxlab.errors import InputError, RefusedError
from ctxlab.flows.runner import configured_urls
from ctxlab.servers import daemon, prefect_server
from ctxlab.servers.prefect_server import PrefectServer

pytestmark = pytest.mark.usefixtures("private_home")


@pytest.fixture
def users_server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_api = self.path == "/api/health"
            self.send_response(server.status)
            self.send_header("Content-Type", "application/json" if is_api else "text/html")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.url = 200, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("PREFECT_API_URL", f"{server.url}/api/")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_source_of_settings_overrides_the_one_before(monkeypatch):
    assert configured_urls()[0] is None
    Path("prefect-home").mkdir(exist_ok=True)
    files = {
        "prefect-home/profiles.toml": 'active = "a"\n[profiles.a]\nPREFECT_API_URL = "{}"',
        "pyproject.toml": '[tool.prefect]\napi.url = "{}"',
        "prefect.toml": '[api]\nurl = "{}"',
        ".env": "export PREFECT_API_URL='{}'",
    }
    for name, text in files.items():
        Path(name).write_text(text.format(name))
        assert configured_urls()[0] == name
    monkeypatch.setenv("PREFECT_API_URL", "")
    assert not configured_urls()[0]


@pytest.mark.parametrize("name", ["prefect.toml", "prefect-home/profiles.toml"])
def test_broken_settings_name_their_file(name):
    Path("prefect-home").mkdir(exist_ok=True)
    Path(name).write_text("[api")
    with pytest.raises(InputError, match=name):
        prefect_server.ensure(*configured_urls())


@pytest.mark.parametrize("status", [200, 401])
def test_a_configured_server_is_used_even_if_it_wants_credentials(users_server, status):
    users_server.status = status
    url = users_server.url
    assert prefect_server.ensure(*configured_urls()) == PrefectServer(f"{url}/api", url, own=False)
    assert daemon.recorded("prefect") is None


def test_a_failing_server_is_refused_with_the_fix(users_server):
    users_server.status = 503
    with pytest.raises(RefusedError, match=r"HTTP 503.*PREFECT_API_URL in the environment"):
        prefect_server.ensure(*configured_urls())


def test_the_address_of_the_ui_is_not_taken_for_the_api(users_server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", users_server.url)
    with pytest.raises(RefusedError, match="ends in /api"):
        prefect_server.ensure(*configured_urls())


def test_a_stopped_server_is_refused_without_showing_its_password(users_server, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", users_server.url.replace("//", "//me:hunter2@") + "/api")
    users_server.shutdown()
    users_server.server_close()
    with pytest.raises(RefusedError, match="prefect server start") as refusal:
        prefect_server.ensure(*configured_urls())
    assert "hunter2" not in str(refusal.value)


def test_our_own_address_in_the_settings_does_not_stop_a_restart(monkeypatch):
    def stand_in(port):
        command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
        return daemon.Launch(command, os.environ, "/")

    monkeypatch.setattr(prefect_server, "_launch", stand_in)
    monkeypatch.setattr(prefect_server, "USUAL_PORT", 0)
    monkeypatch.setenv("PREFECT_API_URL", prefect_server.ensure(*configured_urls()).api_url)
    assert daemon.stop_all() == ["prefect"]
    assert prefect_server.ensure(*configured_urls()).own
    assert daemon.recorded("prefect").process.alive()
