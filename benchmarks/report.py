"""Time and peak memory of `ctxlab report --html` on 100,000 cells, and how its page then feels.

python benchmarks/report.py [--cells N] [--bundle-per-task] [--keep DIR]

The store is written as journal rows. The first report also gathers them into DuckDB, which
`ctxlab run` would have done; the second finds that done.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ctxlab.core.design import Arm, Design
from ctxlab.records import sha256
from ctxlab.store.journal import Journal
from ctxlab.store.store import Store

RATES = {"none": 0.35, "current": 0.6, "packed": 0.62, "short": 0.5}
BUNDLE_BYTES = 2000
WAVE = {"wave_id": "20260101-bench0"}
WORDS = [sha256(str(number))[: 2 + number % 7] for number in range(5000)]


def write_store(store: Store, cells: int, per_task: bool) -> None:
    """Each arm but the first has one bundle for all tasks, or one for each task."""
    rng = random.Random(0)
    design = Design(arms=tuple(Arm(name=name) for name in RATES))
    files = [prose(rng, BUNDLE_BYTES) if arm else "" for arm in range(len(RATES))]
    plan = {"readers": {"r": {"use": "ollama:m"}}, "tasks": [], "bundles": {}, "assigned": []}
    with store.journal() as journal:
        for number in range(cells // len(RATES)):
            task = {"task": f"task-{number}", "prompt": prose(rng, 150), "expected": "42"}
            journal.append("tasks", WAVE | task | {"control": False})
            plan["tasks"].append(task)
            for arm, condition in enumerate(RATES):
                bundle = prose(rng, BUNDLE_BYTES) if arm and per_task else files[arm]
                plan["bundles"][sha256(bundle)] = bundle
                plan["assigned"].append([task["task"], sha256(bundle)])
                place = {"condition": condition, "position": number * len(RATES) + arm}
                write_cell(journal, rng, task | place, bundle)
        texts = ({"bundle_digest": key, "text": text} for key, text in plan["bundles"].items())
        journal.extend("bundles", texts)
        frozen = {"design": design.model_dump_json(), "plan": json.dumps(plan)}
        journal.append("waves", WAVE | frozen | {"name": "bench"})
        journal.append("statuses", WAVE | {"status": "completed"})


def prose(rng: random.Random, size: int) -> str:
    return " ".join(rng.choices(WORDS, k=size // 6))


def write_cell(journal: Journal, rng: random.Random, cell: dict, bundle: str) -> None:
    ids = WAVE | {"cell_id": f"{WAVE['wave_id']}.{cell['position']}", "reader": "r", "repeat": 0}
    digests = dict.fromkeys(("bundle_digest", "render_digest"), sha256(bundle))
    place = {name: cell[name] for name in ("task", "condition", "position")}
    journal.append("cells", ids | digests | place | {"block": cell["position"] // 2000})
    turns = [{"role": "system", "content": bundle}, {"role": "user", "content": cell["prompt"]}]
    request = json.dumps({"model": "m", "messages": turns, "options": {"temperature": 0}})
    answer = ids | {"attempt": 1, "reply": prose(rng, 200), "proof": "rendered"}
    call = {"kind": "cell", "turn": 1, "request": request, "request_digest": sha256(request)}
    spent = {"input_tokens": len(request) // 4, "output_tokens": rng.randint(20, 80)}
    spent |= {"cached_tokens": 0, "cost": len(request) / 1e6, "seconds": rng.random()}
    journal.append("calls", answer | digests | call | spent | {"finish": "stop", "delivered": True})
    right = rng.random() < RATES[cell["condition"]]
    grade = {"score": float(right), "harmful": rng.random() < 0.02, "action": str(right)}
    journal.append("attempts", answer | grade | {"status": "graded", "grader_version": "1"})


def measure(label: str, store: Store, page: Path) -> None:
    ctxlab = Path(sys.executable).with_name("ctxlab")
    started = time.perf_counter()
    command = [ctxlab, "report", "--data", store.folder, "--html", page]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("ctxlab report failed")
    print(
        f"{label}: {time.perf_counter() - started:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB peak, page {page.stat().st_size / 1e6:.0f} MB"
    )


def browse(page: Path, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        tab = browser.new_context(offline=True).new_page()
        steps = {
            "open": (lambda: tab.goto(page.resolve().as_uri()), "#grid button"),
            "next page": (lambda: tab.click("#next"), "text=Tasks 26 to"),
            "click a cell": (lambda: tab.click("#grid button"), "#detail .reply"),
            "close it": (lambda: tab.click("#close"), "#detail:not([open])"),
            "find a task": (lambda: tab.fill("#search", "task-7"), "text=Tasks 1 to"),
        }
        for name, (act, awaited) in steps.items():
            started = time.perf_counter()
            act()
            tab.wait_for_selector(awaited, state="attached")
            print(f"Chromium, {name}: {time.perf_counter() - started:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--bundle-per-task", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder for the store and the page")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        store, page = Store(folder / "store"), folder / "report.html"
        with ProcessPoolExecutor(1) as apart:  # a child would inherit this process's peak memory
            apart.submit(write_store, store, given.cells, given.bundle_per_task).result()
        print(f"{given.cells:,} cells")
        measure("From the journal", store, page)
        measure("From DuckDB", store, page)
        if chromium := shutil.which("chromium"):
            browse(page, chromium)


if __name__ == "__main__":
    main()
