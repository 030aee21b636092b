"""What a race of eight conditions saves, and how often its claims are wrong.

    python benchmarks/race.py [WAVES]

It fails if a clear winner takes over half the calls, or if any error rate is over 5.5%.
"""

import sys

import numpy as np
import pandas as pd

from ctxlab.analysis.cells import complete
from ctxlab.analysis.comparisons import verdicts
from ctxlab.analysis.pairs import pairs
from ctxlab.analysis.race import Race
from ctxlab.core.design import Arm, Decision, Design
from ctxlab.experiment.order import block_size

NAMES = [f"c{number}" for number in range(8)]
DESIGN = Design(arms=tuple(Arm(name=name) for name in NAMES), decision=Decision(race=True))
CLEAR = "200 tasks, 80% against seven of 50%"
WORLDS = {
    CLEAR: (200, [0.5] * 7 + [0.8]),
    "100 tasks, 90% against seven of 50%": (100, [0.5] * 7 + [0.9]),
    "200 tasks, 80% against 30 to 60%": (200, [*np.linspace(0.3, 0.6, 7), 0.8]),
    "200 tasks, all 50%": (200, [0.5] * 8),
}


def measure(tasks: int, rates: list[float], waves: int) -> np.ndarray:
    """Return the shares of calls made, and of waves in which the last condition, a best one, wins
    alone, in which it is dropped, and in which any comparison's interval misses."""
    rng = np.random.default_rng(tasks)
    task, arm = (each.ravel() for each in np.indices((tasks, len(NAMES))))
    block = task // block_size(tasks)
    planned = complete(
        pd.DataFrame({"task": task, "condition": np.take(NAMES, arm), "block": block})
    )
    truth, seen = dict(zip(NAMES, np.subtract(rates, rates[0]), strict=True)), []
    for _ in range(waves):
        scores, skipped = rng.random(len(task)) < np.take(rates, arm), np.zeros(len(task), bool)
        race = Race(planned.assign(score=scores * 1.0), DESIGN)
        for look in race.looks[:-1]:
            running = np.isin(NAMES, list(race.running(look.before)))
            if (dropped := ~running[arm] & (block >= look.before) & ~skipped).any():
                skipped |= dropped
                left = planned["skip"].mask(skipped, "stopped")
                race = Race(
                    planned.assign(score=np.where(skipped, np.nan, scores), skip=left), DESIGN
                )
        best, evidence = race.standing().best, race.evidence(pairs(DESIGN))
        found = {
            pair[1]: it[0].interval for each in evidence for pair, it in verdicts(each).items()
        }
        missed = any(not low <= truth[name] <= high for name, (low, high) in found.items())
        seen.append((1 - skipped.mean(), best == (NAMES[-1],), NAMES[-1] not in best, missed))
    return np.asarray(np.mean(seen, axis=0))


def main(waves: str = "150") -> None:
    print("| eight conditions | calls made | wins alone | best is dropped | an interval misses |")
    print("|---" * 5 + "|")
    failed = False
    for name, world in WORLDS.items():
        tied = len(set(world[1])) == 1  # where errors peak, and so need more waves to measure
        found = measure(*world, int(waves) * (4 if tied else 1))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in found)} |", flush=True)
        failed |= max(found[2:]) > 0.055 or (name == CLEAR and found[0] > 0.5)
    sys.exit(int(failed))


if __name__ == "__main__":
    main(*sys.argv[1:])
