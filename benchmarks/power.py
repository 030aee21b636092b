"""What each version of the decision rule finds, and how often `no_worse` is false.

    python benchmarks/power.py [DRAWS]

Pass or fail with one repeat is enumerated exactly, over the counts of tasks made better and worse.
Repeats, graded scores and early stopping are simulated. Exits 1 if a target is missed.
"""

import sys
from collections.abc import Callable
from functools import cache
from itertools import count, takewhile

import numpy as np
from scipy.stats import binom, multinomial

from ctxlab.analysis.early_stopping import checkpoints, final
from ctxlab.analysis.intervals import ALPHA, Floats
from ctxlab.analysis.verdict import Judgement, Paired, judge
from ctxlab.core.design import LATEST_RULE, Rule
from ctxlab.experiment.order import block_size

MARGIN = 0.10
WORSE = 0.02
"""The share of tasks that any change makes worse."""
DESIGNS = {(15, 0.35): 0.58, (30, 0.25): 0.78, (60, 0.15): 0.80, (200, 0.08): 0.91}
"""Tasks and true effect, with the least power allowed."""
STOPPED = ((30, 0.25), (60, 0.15), (80, 0.10), (120, 0.09), (200, 0.08), (120, 0.30))
BELOW_MARGIN = ((200, 0.05), (400, 0.03))
"""Here a wave may stop on a true `no_effect` before it finds the gain, so there is no target."""
MOST_COST = 0.03
RULES: tuple[Rule, ...] = (1, 2)


@cache
def judged(
    tasks: int, better: int, worse: int, rule: Rule, alpha: float = ALPHA, margin: float = MARGIN
) -> Judgement:
    differences = np.repeat([1.0, -1.0, 0.0], [better, worse, tasks - better - worse])
    return judge([Paired(differences)], margin, alpha, rule=rule)[0]


def chance(
    holds: Callable[[Judgement], bool], tasks: int, better: float, worse: float, rule: Rule
) -> float:
    """Exact, but for outcomes that are each rarer than one in a hundred million."""
    up, down = np.indices((tasks + 1, tasks + 1)).reshape(2, -1)
    counts = np.column_stack([up, down, tasks - up - down])[up + down <= tasks]
    mass = multinomial.pmf(counts, tasks, [better, worse, 1 - better - worse])
    likely = mass > 1e-8
    found = [holds(judged(tasks, *each, rule)) for each in counts[likely, :2].tolist()]
    return float(mass[likely] @ found)


def helped(tasks: int, effect: float, rule: Rule = LATEST_RULE) -> float:
    return chance(lambda it: it.verdict == "helped", tasks, effect + WORSE, WORSE, rule)


def no_effect(tasks: int, rule: Rule = LATEST_RULE) -> float:
    return chance(lambda it: it.verdict == "no_effect", tasks, WORSE, WORSE, rule)


def false_no_worse(tasks: int, better: float) -> float:
    """The true loss is the margin, though this share of the tasks gains."""
    return chance(lambda it: it.no_worse, tasks, better, better + MARGIN, LATEST_RULE)


def false_no_worse_from_breaking(tasks: int, margin: float) -> float:
    """A share `margin` of the tasks breaks and none gains, which is the hardest case."""
    passing = takewhile(
        lambda lost: judged(tasks, 0, lost, LATEST_RULE, ALPHA, margin).no_worse, count()
    )
    return float(binom.cdf(len(list(passing)) - 1, tasks, margin))


def stopping(tasks: int, effect: float, rule: Rule, draws: int) -> tuple[float, float]:
    """The power that early stopping costs on the same waves, and the share of calls it saves."""
    looks = checkpoints(np.bincount(np.arange(tasks) // block_size(tasks)).tolist(), rule)
    luck = np.random.default_rng(tasks).random((draws, tasks))
    ends = [look.units - 1 for look in looks]
    flips = np.stack([luck < effect + WORSE, luck > 1 - WORSE], axis=2).cumsum(axis=1)[:, ends]
    cost = saved = 0.0
    for wave in flips.tolist():
        for look, counts in zip(looks, wave, strict=True):
            if final(found := judged(look.units, *counts, rule, look.alpha), MARGIN, rule):
                break
        cost += (judged(tasks, *wave[-1], rule).verdict == "helped") - (found.verdict == "helped")
        saved += 1 - look.units / tasks
    return cost / draws, saved / draws


def repeated(tasks: int, effect: float, draws: int) -> Floats:
    """Three repeats of pass or fail, with pass rates either side of a half."""
    rates = np.array([0.5 - effect / 2, 0.5 + effect / 2])
    return np.diff(np.random.default_rng(tasks).binomial(3, rates, (draws, tasks, 2)))[..., 0] / 3


def graded(tasks: int, effect: float, draws: int) -> Floats:
    """One repeat scored in quarters, on tasks of varied ease."""
    rng = np.random.default_rng(tasks)
    ease = rng.uniform(0.15, 0.75, (draws, tasks))
    return (rng.binomial(4, ease + effect) - rng.binomial(4, ease)) / 4


def simulated(waves: Floats, rule: Rule) -> float:
    found = [judge([Paired(wave)], MARGIN, rule=rule)[0].verdict for wave in waves]
    return found.count("helped") / len(waves)


def main(draws: str = "4000") -> int:
    passed = True
    print("| scores | tasks | true effect | verdict | rule 1 | rule 2 |\n" + "|---" * 6 + "|")

    def row(scores: str, tasks: int, effect: float, first: float, second: float) -> None:
        verdict = "helped" if effect else "no_effect"
        print(
            f"| {scores} | {tasks} | {effect * 100:+g} | {verdict} | {first:.1%} | {second:.1%} |"
        )

    for (tasks, effect), least in DESIGNS.items():
        row("Pass or fail", tasks, effect, *(helped(tasks, effect, rule) for rule in RULES))
        passed &= helped(tasks, effect) >= least
    for name, world, tasks, effect in (
        ("Three repeats", repeated, 15, 0.3),
        ("Three repeats", repeated, 60, 0.15),
        ("In quarters", graded, 15, 0.25),
        ("In quarters", graded, 30, 0.15),
    ):
        waves = world(tasks, effect, int(draws))
        row(name, tasks, effect, *(simulated(waves, rule) for rule in RULES))
    for tasks in (30, 60, 200):
        row("Pass or fail", tasks, 0, *(no_effect(tasks, rule) for rule in RULES))
    for tasks, effect in STOPPED + BELOW_MARGIN:
        found = [stopping(tasks, effect, rule, 5 * int(draws)) for rule in RULES]
        said = "; ".join(f"costs {cost * 100:.1f}, saves {saved:.0%}" for cost, saved in found)
        print(f"Early stopping, {tasks} tasks, {effect * 100:+g}, by rule: {said}", flush=True)
        passed &= found[-1][0] <= MOST_COST or (tasks, effect) in BELOW_MARGIN
    false = [
        max(
            false_no_worse_from_breaking(n, m)
            for n in range(2, 301)
            for m in (0.02, 0.05, 0.1, 0.2)
        ),
        max(
            false_no_worse(n, up) for n in (15, 30, 60, 100) for up in (0.001, 0.01, 0.05, 0.2, 0.4)
        ),
    ]
    print(f"False no_worse at most: {false[0]:.2%} if no task gains, {false[1]:.2%} if some do")
    passed &= max(false) <= ALPHA
    print("Every target was met." if passed else "A target was missed.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
