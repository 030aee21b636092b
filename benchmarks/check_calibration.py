"""How often any named check's verdict is wrong, in simulated waves whose true effects are known.

    python benchmarks/check_calibration.py [DRAWS]

The worlds and looks are those of calibration.py. The checks are independent, which is the worst
case for the correction, and the verdicts are the product's own. Exits 1 if a rate is over 5.5%.
"""

import gc
import runpy
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from ctxlab.analysis.cells import complete
from ctxlab.analysis.comparisons import Evidence, check_verdicts
from ctxlab.analysis.grid import Grid
from ctxlab.core.check import FRAME_PREFIX, Check
from ctxlab.core.design import Arm, Design

base = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("calibration.py"))))
ARMS = PAIR = ("baseline", "condition")
WORLDS = {
    "2 checks, binary": (2, base.binary, 1, False),
    "5 checks, binary": (5, base.binary, 1, False),
    "5 checks, concentrated effect": (5, base.concentrated, 3, False),
    "5 checks, a fifth of one arm's failures missing": (5, base.failures_lost, 3, False),
    "2 checks, stopped at the first look that errs": (2, base.binary, 1, True),
}


def looks(tasks, repeats, design, stop_early):
    """Return the evidence at each look, with its grid's scores still to fill in."""
    found = []
    for look in base.plan_looks(base.Scenario("", None, tasks, 0, stop_early=stop_early)):
        index = pd.MultiIndex.from_product([ARMS, range(look.units), range(repeats)])
        cells = index.to_frame(index=False, name=["condition", "task", "repeat"])
        grid = Grid(complete(cells.assign(score=0.5, proof="rendered")), list(ARMS))
        found.append((look.units, Evidence("reader", grid, design, {PAIR: "arm"}, look.alpha)))
    return found


def measure(checks, world, repeats, stop_early, tasks, effect, draws):
    """Return the share of waves with a false verdict on any check."""
    listed = tuple(Check(name=str(number), grader="") for number in range(checks))
    design = Design(arms=tuple(Arm(name=name) for name in ARMS), checks=listed)
    planned = looks(tasks, repeats, design, stop_early)
    rng = np.random.default_rng(zlib.crc32(f"{checks} {world.__name__} {tasks} {effect}".encode()))
    false = {"helped": effect <= 0, "harmed": effect >= 0, "no_effect": abs(effect) >= base.MARGIN}

    def errs(scores, units, evidence):
        for check, own in zip(listed, scores, strict=True):
            evidence.grid.cells[FRAME_PREFIX + check.name] = own[:, :units].ravel()
        return any(false.get(each.verdict) for each in check_verdicts(evidence, {PAIR: []})[PAIR])

    waves = (np.stack(world(rng, (checks, tasks, repeats), effect), axis=1) for _ in range(draws))
    return np.mean([any(errs(scores, *look) for look in planned) for scores in waves])


def main(draws="2000"):
    gc.freeze()
    print(f"| no effect / on the margin | {' | '.join(f'{n} tasks' for n in base.SIZES)} |")
    print("|---" * (len(base.SIZES) + 1) + "|")
    worst = 0
    for name, world in WORLDS.items():
        rates = [
            [measure(*world, tasks, effect, int(draws)) for effect in (0, base.MARGIN)]
            for tasks in base.SIZES
        ]
        print(f"| {name} | {' | '.join(f'{a:.1%} / {b:.1%}' for a, b in rates)} |", flush=True)
        worst = max(worst, np.max(rates))
    return int(worst > base.MOST_FALSE)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
