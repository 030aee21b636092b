"""How often the alarm for drift is false, and how soon it catches a loss.

    python benchmarks/drift.py [YEARS]

It fails if over 5% of unchanged years raise it, or if a loss of 10 points after a month takes a
median of over 10 nights.
"""

import sys
from collections.abc import Callable

import numpy as np

from ctxlab.analysis.drift import WAVES_A_YEAR, alarms
from ctxlab.analysis.intervals import Floats

TASKS, LOSS, WATCHED = 100, 0.10, 60
RATES: dict[str, Callable[[np.random.Generator], Floats]] = {
    "Every task passes half the time": lambda rng: np.full(TASKS, 0.5),
    "Pass rates spread evenly": lambda rng: rng.random(TASKS),
    "Most tasks always pass or fail": lambda rng: rng.beta(0.4, 0.1, TASKS),
    "Every task passes 97% of the time": lambda rng: np.full(TASKS, 0.97),
}


def nights(rng: np.random.Generator, rates: Floats, count: int) -> Floats:
    """One cell in 50 has no score."""
    luck = rng.random((2, count, TASKS))
    return np.where(luck[0] < 0.02, np.nan, luck[1] < rates)


def false_alarms(world: str, years: int) -> float:
    rng = np.random.default_rng(1)
    simulated = (nights(rng, RATES[world](rng), WAVES_A_YEAR) for _ in range(years))
    return float(np.mean([any(alarms(scores)) for scores in simulated]))


def delay(world: str, before: int, runs: int, series: int = 1) -> float:
    """Return the median number of nights with the loss, up to and including the alarm's."""
    rng, delays = np.random.default_rng(before), []
    for _ in range(runs):
        rates = RATES[world](rng)
        fallen = rates * (1 - LOSS / rates.mean())
        scores = np.vstack([nights(rng, rates, before), nights(rng, fallen, WATCHED)])
        raised = (it.raised - before + 1 for it in alarms(scores, series) if it.raised >= before)
        delays.append(next(raised, np.inf))
    return float(np.median(delays))


def main(years: str = "500") -> None:
    print("| 100 tasks | years with a false alarm | after 7 nights | after 30 | 30, 4 conditions |")
    print("|---" * 5 + "|")
    failed = False
    for world in RATES:
        false, runs = false_alarms(world, int(years)), int(years) // 5
        delays = [delay(world, 7, runs), delay(world, 30, runs), delay(world, 30, runs, 4)]
        print(f"| {world} | {false:.1%} | {' | '.join(f'{it:g}' for it in delays)} |", flush=True)
        failed |= false > 0.05 or delays[1] > 10
    sys.exit(int(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
