"""How often the interval of a token ratio misses, when the true saving is exactly the target.

    python benchmarks/saving_calibration.py [DRAWS]

Spending has no upper bound, so unlike a score's interval this one can be fooled by rare, costly
tasks that a wave happens not to hold. This measures by how much; it has no target.
"""

import sys

import numpy as np

from ctxlab.analysis.intervals import ALPHA, ratio_of_totals

TARGET = 0.8
SIZES = (6, 15, 30, 60, 200)
WORLDS = {
    "Each run varies by a factor of 1.5": (0.4, 0.0),
    "Each run varies by a factor of 2.7": (1.0, 0.0),
    "As the first, and 1 run in 20 of the cheaper arm costs ten times more": (0.4, 0.05),
}


def measure(tasks: int, spread: float, runaways: float, draws: int) -> tuple[float, float]:
    """The share of intervals that cover, and of those that lie wholly below the target."""
    rng = np.random.default_rng(tasks)
    sizes = rng.lognormal(0, 1, (draws, tasks))
    baseline, condition = sizes * rng.lognormal(0, spread, (2, draws, tasks))
    condition *= np.where(rng.random((draws, tasks)) < runaways, 10, 1) / (1 + 9 * runaways)
    waves = zip(baseline, condition * TARGET, strict=True)
    low, high = np.array([ratio_of_totals(*wave, ALPHA) for wave in waves]).T
    return np.mean((low <= TARGET) & (high >= TARGET)), np.mean(high < TARGET)


def main(draws: str = "10000") -> None:
    print(f"| coverage / false saving | {' | '.join(f'{size} tasks' for size in SIZES)} |")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, world in WORLDS.items():
        found = (measure(size, *world, int(draws)) for size in SIZES)
        print(f"| {name} | {' | '.join(f'{c:.0%} / {f:.1%}' for c, f in found)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
