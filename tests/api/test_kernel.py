"""A wave in a real Jupyter kernel, whose event loop is running."""

import pytest
from jupyter_client.manager import KernelManager

SETUP = """
import asyncio, pathlib, ctxlab

async def answer(prompt, context):
    if prompt == "3" and not pathlib.Path("go").exists():
        print("held", flush=True)
        while not pathlib.Path("go").exists():
            await asyncio.sleep(0.01)
    return "yes" if context else "no"

experiment = {
    "tasks": [{"prompt": n, "expected": "yes"} for n in range(12)],
    "conditions": {"none": None, "notes": "notes.md"},
    "readers": {"mine": {"use": answer, "proof": "none"}},
    "concurrency": 1,
}
"""


@pytest.fixture
def kernel(lab):
    manager = KernelManager(transport="ipc", ip=str(lab.folder / "kernel"))
    manager.start_kernel(cwd=str(lab.folder))
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_wave_is_interrupted_resumed_and_shown(lab, kernel):
    manager, client = kernel
    lab.write("notes.md", "Say yes.")
    shown = {}

    def watch(message):
        text = message["content"].get("text", "")
        if text.startswith("held"):
            manager.interrupt_kernel()
        if "Finishing the calls in flight" in text:
            lab.write("go", "")
        shown.update(message["content"].get("data", {}))

    def cell(code):
        return client.execute_interactive(code, timeout=120, output_hook=watch)["content"]

    assert cell(SETUP)["status"] == "ok"
    stopped = cell("await asyncio.sleep(0)\nctxlab.run(experiment)")
    assert stopped["status"] == "ok" and "It was interrupted." in shown["text/html"]
    assert lab.statuses().keys() == {"graded", "pending"}
    assert cell("ctxlab.rerun()")["status"] == "ok"
    assert lab.statuses() == {"graded": 24}
    assert "notes helped, compared with none" in shown["text/html"]
