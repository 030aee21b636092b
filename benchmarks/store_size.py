"""The size of a store whose cells share one long context, and each command's peak memory.

    python benchmarks/store_size.py [CELLS]

Every cell carries the same 400 KB of random words, which compress poorly. The server is a fake on
loopback. Prefect's server is another process, and is not counted.
"""

import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fakes import FakeOllama
from lab import Lab

CONTEXT_BYTES = 400_000
COMMANDS = (
    "run experiment.yaml",
    "run experiment.yaml --reuse",
    "report",
    "report --html report.html",
    "show 1",
    "export parquet",
)


def context() -> str:
    rng, lines = random.Random(0), []
    while sum(map(len, lines)) < CONTEXT_BYTES:
        words = ("".join(rng.choices(string.ascii_lowercase + "é", k=7)) for _ in range(10))
        lines.append(" ".join(words) + "\n")
    return "".join(lines)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main(cells: int) -> None:
    lab = Lab(Path.cwd(), FakeOllama().start())
    lab.ollama.window = 1 << 18
    lab.ollama.before = lambda body: lab.ollama.requests.clear()
    lab.experiment(cells // 2, conditions={"notes": "notes.md", "again": {"same_as": "notes"}})
    lab.write("notes.md", context())
    for command in COMMANDS:
        started = time.perf_counter()
        process = lab.start(*command.split(), stdout=subprocess.DEVNULL, stderr=None)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        print(
            f"{command}: {usage.ru_maxrss * 1024 / 1e6:.0f} MB peak, "
            f"{time.perf_counter() - started:.0f} s, store {megabytes(Path('data')):.1f} MB",
            flush=True,
        )
    assert lab.statuses() == {"graded": cells}
    assert lab.sql("SELECT count(*) FROM cells WHERE reused") == [(cells,)]
    print(f"Parquet: {megabytes(Path('parquet')):.1f} MB")


if __name__ == "__main__":
    os.environ.pop("CTXLAB_DATA", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(int(sys.argv[1]) if sys.argv[1:] else 2000)
