"""Keep a store that an earlier release wrote, killed in mid-wave.

    mkdir OLD && git archive 3a073b0 | tar -x -C OLD
    pip install --target OLD/src httptools  # a dependency of that release alone
    python tests/promises/make_killed_store.py OLD EMPTY_FOLDER

The folder's path ends up in the store.
"""

import json
import os
import sys
import tarfile
import threading
from pathlib import Path

HERE = Path(__file__).parent.resolve()
sys.path.append(str(HERE.parent))

from fakes import FakeOllama, is_cell  # noqa: E402
from lab import Lab  # noqa: E402


def main(old, folder):
    os.chdir(folder)
    lab = Lab(Path.cwd(), FakeOllama().start())
    os.environ |= {"OLLAMA_HOST": lab.ollama.url, "PYTHONPATH": str(old / "src")}
    conditions = {"none": None, "notes": "notes.md", "talk": {"turns": "before"}}
    keys = {"tasks": "tasks.yaml", "conditions": conditions, "concurrency": 1}
    lab.experiment(200, name="killed", readers={"fake": "ollama:fake"}, **keys)
    tasks = [
        {"prompt": f"What is the code of item-{n}?", "expected": f"code-{n}x"} for n in range(8)
    ]
    lab.write("tasks.yaml", [task | {"before": [f"Hi, {n} é."]} for n, task in enumerate(tasks)])
    killed = threading.Event()

    def ask(*words):
        out, err = lab.start(*words).communicate()
        assert out, err
        return out

    def interfere(body):
        """The database falls behind the journal, and a conversation is cut after its first turn."""
        if is_cell(body) and len(lab.ollama.cells) == 5:
            ask("waves")
        if len(lab.ollama.cells) > 12 and len(body["messages"]) > 2:
            process.kill()
            killed.set()

    lab.ollama.before = interfere
    process = lab.start("run", "experiment.yaml")
    _, err = process.communicate()
    assert killed.wait(5), err
    with tarfile.open(HERE / "killed-3a073b0.tar.xz", "w:xz") as kept:
        kept.add("data/ctxlab")  # before a query brings it up to date
        views = (file.stem for file in (old / "src/ctxlab/store/views").iterdir())
        rows = {view: json.loads(ask("sql", f"FROM {view}", "--format", "json")) for view in views}
        lab.write("then.json", json.dumps({"views": rows}))
        kept.add("then.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
