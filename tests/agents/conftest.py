import asyncio
import os
import shlex
import shutil
from pathlib import Path

import pytest
from scripted import ScriptedModel

from ctxlab.bundles.bundle import Bundle
from ctxlab.core.design import Treatment
from ctxlab.core.task import Task
from ctxlab.delivery.envelope import Block
from ctxlab.experiment.readers import spec_type
from ctxlab.readers.reader import Job

TOY = Path(__file__).parent / "toy_agent.py"


@pytest.fixture(autouse=True)
def _needs_a_sandbox():
    if not shutil.which("bwrap") and not os.environ.get("CI"):
        pytest.skip("needs bubblewrap")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """No agent in a test ever sees the developer's own."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.close()


@pytest.fixture
def toy(model):
    """The keys of a `command:` reader."""

    def keys(*faults, **more):
        words = shlex.join(["/usr/bin/python3", str(TOY), *faults])
        return {"use": f"command:{words}", "url": model.url, **more}

    return keys


class Bench:
    """A reader without the flow around it. It is the reader's log too."""

    def __init__(self, keys):
        self.reader = spec_type(keys["use"])(**keys).frozen(Path.cwd(), 0, 0).open(1)
        self.calls = []
        asyncio.run(self.reader.identify())

    async def record(self, call):
        self.calls.append(call)

    def canary(self, text="", strategy=None, **more):
        job = _job(Task(id="canary", prompt="Say OK."), text, strategy, **more)
        return asyncio.run(self.reader.canary(job, self))

    def attempt(self, task, text="", strategy=None, **more):
        return asyncio.run(self.reader.attempt(_job(task, text, strategy, **more), self))

    def kinds(self):
        return [call.kind for call in self.calls if call.kind != "canary"]


def _job(task, text, strategy, placement="system", instructions="", foreign=()):
    how = Treatment(driver="agent", settings={"strategy": strategy}) if strategy else Treatment()
    return Job(task, Block(Bundle.of(text)), instructions, placement, how, foreign)


@pytest.fixture
def bench():
    return Bench
