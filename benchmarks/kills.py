"""Kill waves at random moments, rerun them, and account for every request.

    python benchmarks/kills.py [KILLS]

A kill falls a random time after a random number of further cells, or else at a random time
after the process starts, which also hits start-up, the gates and the final ingest.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fakes import FakeOllama
from lab import Lab

CELLS, CONCURRENCY = 600, 8


def journalled(folder: Path) -> list[dict]:
    """Whole lines, read without ctxlab."""
    texts = (path.read_bytes() for path in folder.glob("data/ctxlab/journal/*.jsonl"))
    rows = (json.loads(line) for text in texts for line in text.split(b"\n")[:-1])
    return [row for row in rows if row["table"] == "calls" and row.get("cell_id")]


def one_wave(lab: Lab, kills: int, rng: random.Random) -> Counter:
    lab.experiment(count=CELLS // 2, concurrency=CONCURRENCY)
    server, totals, command = lab.ollama, Counter(), ("run", "experiment.yaml")
    while True:
        known = {json.dumps(json.loads(row["request"])) for row in journalled(lab.folder)}
        server.requests, process = [], lab.start(*command)
        if totals["kills"] < kills:
            cells, timed = rng.randrange(CELLS // 3), rng.random() < 0.3
            while not timed and len(server.requests) <= cells and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 4 if timed else 0.02))
            process.kill()
        process.communicate()
        time.sleep(0.2)
        sent = list(map(json.dumps, server.cells))
        recorded = len(journalled(lab.folder)) - len(known)
        assert known.isdisjoint(sent), "a recorded call was sent again"
        assert len(sent) - recorded <= CONCURRENCY, "more was lost than can be in flight"
        totals.update(sent=len(sent), in_flight=len(sent) - recorded)
        if process.returncode >= 0:
            break
        totals["kills"] += 1
        if (lab.folder / "data/ctxlab/journal").exists() and lab.sql("FROM waves"):
            command = ("rerun",)
    assert process.returncode == 0
    assert lab.sql("SELECT count(*), count(DISTINCT cell_id) FROM raw.attempts") == [(CELLS, CELLS)]
    assert lab.sql("SELECT count(*) FROM calls WHERE cell_id IS NOT NULL") == [(CELLS,)]
    assert lab.statuses() == {"graded": CELLS} and len(journalled(lab.folder)) == CELLS
    assert totals["sent"] == CELLS + totals["in_flight"]
    return totals + Counter(waves=1)


def main(kills: int) -> None:
    rng, server, totals = random.Random(0), FakeOllama().start(), Counter()
    server.delay = 0.01
    os.environ.pop("CTXLAB_DATA", None)
    while totals["kills"] < kills:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            totals += one_wave(Lab(Path(scratch), server), kills - totals["kills"], rng)
    print(
        f"{totals['kills']} kills in {totals['waves']} waves of {CELLS} cells: no recorded call "
        f"lost or sent again, no cell graded twice. {totals['in_flight']} requests were in flight "
        "at a kill, and only those were repeated."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
