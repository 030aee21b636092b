"""The real local Prefect server. tests/flows/test_lineage.py opens its UI in a browser."""

import uuid

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ctxlab.servers import daemon, prefect_server


@pytest.fixture(scope="module")
def api():
    with daemon.in_use():
        url = prefect_server.ensure().api_url
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield client


def write(api, headers):
    """Return the status of a write with these headers, and whether it took effect."""
    name = uuid.uuid4().hex
    sent = {key: value.format(port=api.base_url.port) for key, value in headers.items()}
    status = api.post("/variables/", json={"name": name, "value": 1}, headers=sent).status_code
    return status, api.delete(f"/variables/name/{name}").is_success


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "site.example:{port}"},
        {"Host": "site.example:{port}", "Origin": "http://site.example:{port}"},
        {"Host": "localhost.site.example:{port}"},
    ],
)
def test_a_write_from_another_site_is_refused(api, headers):
    assert write(api, headers) == (403, False)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "http://127.0.0.1:{port}"},
        {"Host": "localhost:8080", "Origin": "http://localhost:8080"},  # through a tunnel
    ],
)
def test_a_write_from_a_client_or_the_servers_own_page_is_taken(api, headers):
    assert write(api, headers) == (201, True)


def test_a_websocket_opens_only_from_the_servers_own_page(api):
    own = f"127.0.0.1:{api.base_url.port}"
    url, options = f"ws://{own}/api/events/in", {"subprotocols": ["prefect"], "proxy": None}
    with connect(url, origin=f"http://{own}", **options) as opened:
        assert opened.response.status_code == 101
    with pytest.raises(InvalidStatus, match="403"):
        connect(url, origin="https://site.example", **options)
