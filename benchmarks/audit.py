"""Time and memory of the audit, and the guard's time to answer: python benchmarks/audit.py"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from logs.written import ClaudeLog, CodexLog, Log

CTXLAB = str(Path(sys.executable).with_name("ctxlab"))
MB = 1_000_000
STEPS = 150
"""Between compactions."""


def write_log(log: Log, folder: Path, size: int, output_bytes: int) -> tuple[Path, int]:
    """The file, and the compactions in it. The rules are read again after every second one."""
    path, compactions = log.save(folder), 0
    with path.open("a") as file:
        while file.tell() < size:
            log.entries.clear()
            log.compact()
            if (compactions := compactions + 1) % 2 == 0:
                log.read("RULES.md")
            for step in range(STEPS // 3):
                log.read(f"src/{step}.py", output="value = 1\n" * (output_bytes // 10))
                log.shell(f"cd src && pytest -q test_{step}.py 2>&1 | tail -n 20").write("src/a.py")
            file.write(log.text())
    return path, compactions


def measure(*words: str, given: str = "") -> tuple[float, float, float, bytes]:
    """Wall seconds, CPU seconds, peak MB and the output of one command."""
    started = time.perf_counter()
    process = subprocess.Popen([CTXLAB, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with process.stdin, process.stdout:
        process.stdin.write(given.encode())
        process.stdin.close()
        output = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0
    cpu = used.ru_utime + used.ru_stime
    return time.perf_counter() - started, cpu, used.ru_maxrss * 1024 / MB, output


def audit(name: str, files: int, output_bytes: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch, "logs"), f"--data={scratch}/store"
        logs = [
            write_log(
                (ClaudeLog, CodexLog)[n % 2](f"log{n}"), folder, 200 * MB // files, output_bytes
            )
            for n in range(files)
        ]
        wall, cpu, peak, _ = measure("audit", str(folder), "--rule=RULES.md", store)
        query = "SELECT count_if(compacted)::INT AS n, sum(len(reread))::INT AS m FROM audits"
        [found] = json.loads(measure("sql", query, "--format=json", store)[3])
        assert found == {"n": sum(n for _, n in logs), "m": sum(n // 2 for _, n in logs)}
        size = sum(path.stat().st_size for path, _ in logs) / MB
        print(f"audit, {name}, {size:.0f} MB: {wall:.1f} s ({cpu:.1f} s of CPU), {peak:.0f} MB")


def guard() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "RULES.md").write_text("Ship on Tuesdays.\n")
        log = ClaudeLog(folder=scratch)
        path, _ = write_log(log, Path(scratch), 200 * MB, 20_000)
        log.entries.clear()
        for step in range(STEPS + 1):
            (log if step else log.compact()).read(f"src/{step}.py", output="value = 1\n" * 2000)
        tool, arguments = log.on("Edit", "src/a.py")
        [logged] = log.ask((tool, arguments))
        with path.open("a") as file:
            file.write(log.text())
        event = {"cwd": scratch, "transcript_path": str(path), "tool_name": tool}
        for name, call in (("a log that is up to date", logged), ("a log that lags", "late")):
            given = json.dumps(event | {"tool_input": arguments, "tool_use_id": call})
            runs = [measure("guard", "--rule=RULES.md", given=given) for _ in range(20)]
            assert all(b'"deny"' in run[3] for run in runs)
            walls, cpu = [run[0] for run in runs], statistics.median(run[1] for run in runs)
            print(
                f"guard, {name}: median {statistics.median(walls):.3f} s ({cpu:.3f} s of CPU), "
                f"slowest of {len(runs)} {max(walls):.3f} s"
            )


if __name__ == "__main__":
    os.environ.pop("CLAUDE_PROJECT_DIR", None)
    guard()
    audit("100 logs with 4 kB reads", 100, 4000)
    audit("one log of short lines", 1, 10)
