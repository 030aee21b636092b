"""Tests share one real Prefect server, and keep it and their models apart from the user's own."""

import os
import shutil

import platformdirs
import pytest
from fakes import FakeOllama
from lab import Lab

_HOME = os.environ.setdefault("CTXLAB_HOME", platformdirs.user_cache_dir("ctxlab-tests"))
for _name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[_name]
os.environ |= {"PREFECT_HOME": f"{_HOME}/client", "DO_NOT_TRACK": "1"}


@pytest.fixture
def ollama():
    server = FakeOllama().start()
    yield server
    server.close()


@pytest.fixture
def lab(tmp_path, monkeypatch, ollama):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CTXLAB_DATA", raising=False)
    return Lab(tmp_path, ollama)


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        yield browser
        browser.close()
