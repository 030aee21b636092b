"""Time and peak memory to analyse and print 100,000 cells, every column filled.

python benchmarks/analysis_speed.py [binary|thirds|continuous] [ARMS]
"""

import io
import resource
import sys
import time

import numpy as np
import pandas as pd
from rich.console import Console

from ctxlab.analysis.findings import analyse
from ctxlab.core.design import Arm, Design
from ctxlab.records import sha256
from ctxlab.reporting.terminal import render

CELLS = 100_000
STEPS = {"binary": 1, "thirds": 3, "continuous": 2**40}


def wave(steps: int, arms: list[str]) -> pd.DataFrame:
    tasks = -(-CELLS // len(arms))
    rng, size = np.random.default_rng(0), tasks * len(arms)
    task = np.repeat(np.arange(tasks), len(arms))
    digests = [sha256(str(cell)) for cell in range(size)]
    return pd.DataFrame(
        {
            "task": [f"task-{number}" for number in task],
            "condition": arms * tasks,
            "block": task // 500,
            "status": np.where(rng.random(size) < 0.001, "error", "graded"),
            "score": rng.integers(steps + 1, size=size) / steps,
            "harmful": rng.random(size) < 0.05,
            "reply_digest": digests,
            "render_digest": digests,
            "action": rng.choice(["hold", "release"], size),
            "proof": "rendered",
            "grader_version": "1",
            "meter": "server",
            **{name: rng.integers(1, 900, size) for name in ("input_tokens", "output_tokens")},
            **{name: rng.integers(0, 2, size) for name in ("cached_tokens", "tool_calls")},
            **{name: rng.random(size) for name in ("cost", "seconds")},
        }
    )


def main(scores: str = "binary", arms: str = "4") -> None:
    names = [f"arm-{number}" for number in range(int(arms))]
    cells = wave(STEPS[scores], names)
    wall, cpu = time.perf_counter(), time.process_time()
    findings = analyse(cells, Design(arms=tuple(Arm(name=name) for name in names)))
    Console(file=io.StringIO()).print(render(findings))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB
    print(f"{len(cells):,} {scores} cells: {wall:.1f} s ({cpu:.1f} s of CPU), {peak:.0f} MB peak")


if __name__ == "__main__":
    main(*sys.argv[1:])
