"""Time of `ctxlab.compare` on three conditions. The first call also loads ctxlab, but not pandas.

python benchmarks/compare.py
"""

import time

import numpy as np
import pandas as pd

import ctxlab

RATES = {"none": 0.4, "short": 0.5, "long": 0.6}


def main() -> None:
    rng = np.random.default_rng(0)
    for tasks in (200, 200, 10_000):
        frame = pd.DataFrame(
            {"task": task, "condition": name, "score": rng.random() < rate}
            for task in range(tasks)
            for name, rate in RATES.items()
        )
        wall, cpu = time.perf_counter(), time.process_time()
        ctxlab.compare(frame)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{len(frame):,} rows: {wall:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()
