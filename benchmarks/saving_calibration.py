"""How often a saving is claimed, when it is exactly the target and when it is well past it.

    python benchmarks/saving_calibration.py [DRAWS]

Spending has no upper bound, so unlike a score's interval a total's can be fooled by rare, costly
runs that a wave happens not to hold. Exits 1 if over 5% of waves on the target claim to beat it.
"""

import sys
from collections import Counter

import numpy as np

from ctxlab.analysis.cost import saving, usage
from ctxlab.analysis.intervals import ALPHA
from ctxlab.core.design import LATEST_RULE, Rule

TARGET = 0.8
SIZES = (15, 30, 60, 100, 200, 500)
WORLDS = {
    "Each run varies by a factor of 1.5": (0.4, 0.0),
    "Each run varies by a factor of 2.7": (1.0, 0.0),
    "As the first, and 1 run in 20 of the cheaper arm costs ten times more": (0.4, 0.05),
    "The same, but 1 run in 100": (0.4, 0.01),
}


def measure(
    tasks: int, spread: float, runaways: float, ratio: float, draws: int, rule: Rule = LATEST_RULE
) -> dict[str, float]:
    """The share of waves with each claim, where `ratio` is that of the arms' true totals."""
    rng = np.random.default_rng(tasks)
    sizes = rng.lognormal(0, 1, (draws, tasks))
    baseline, condition = sizes * rng.lognormal(0, spread, (2, draws, tasks))
    condition *= np.where(rng.random((draws, tasks)) < runaways, 10, 1) / (1 + 9 * runaways)
    waves = zip(baseline, condition * ratio, strict=True)
    claims = Counter(saving(usage(*wave, 1, ALPHA, tasks), TARGET, True, rule) for wave in waves)
    return {claim: claims[claim] / draws for claim in ("shown", "typical_only")}


def main(draws: str = "4000") -> int:
    print(f"| `shown`, on the target | {' | '.join(f'{size} tasks' for size in SIZES)} |")
    print("|---" * (len(SIZES) + 1) + "|")
    worst = 0.0
    for name, world in WORLDS.items():
        false = [measure(size, *world, TARGET, int(draws))["shown"] for size in SIZES]
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in false)} |", flush=True)
        worst = max(worst, *false)
    false = [sum(measure(size, 1.0, 0.0, TARGET, int(draws)).values()) for size in SIZES]
    print(f"| The second, `shown` or `typical_only` | {' | '.join(f'{it:.1%}' for it in false)} |")
    halved = [measure(size, 0.4, 0.0, 0.5, int(draws)) for size in SIZES]
    found = " | ".join(f"{it['shown']:.0%} / {it['typical_only']:.0%}" for it in halved)
    print(f"| The first, with the total halved: `shown` / `typical_only` | {found} |")
    return 0 if max(worst, *false) <= ALPHA else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
