import os

import pytest

from ctxlab.servers import daemon


@pytest.fixture
def private_home(tmp_path, monkeypatch):
    """A home and a working folder with no servers and no Prefect settings."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CTXLAB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect-home"))
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    assert daemon.home() == tmp_path / "home"
    daemon.stop_all()
