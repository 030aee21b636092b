"""What people's labels make of a judge's verdict, in simulated waves whose true effect is known.

    python benchmarks/labels.py [DRAWS]

The estimates and the verdicts are the product's own. A wave's tasks are independent draws, so its
first so many are a random sample. Exits 1 if more than 5.5% of verdicts are false, coverage is
under 93.5%, or 50 labelled pairs beside the first fair judge are worth fewer than 80.
"""

import sys
import zlib
from dataclasses import dataclass

import numpy as np

from ctxlab.analysis.correction import judge_estimates, with_holm
from ctxlab.analysis.intervals import ALPHA, padded_t
from ctxlab.analysis.ppi import Estimate, estimate, sample_alpha
from ctxlab.analysis.verdict import Paired, judge

MARGIN, PASS_RATE, BATCH = 0.1, 0.55, 500
MOST_FALSE, LEAST_COVERAGE, LEAST_WORTH = 0.055, 0.935, 80
SIZES = (10, 20, 50, 100)
STEPS = range(50, 251, 10)
"""The samples of a user who goes on until the verdict is the one that they want."""


@dataclass(frozen=True)
class World:
    tasks: int
    alike: float
    """The share of tasks on which the arms have the same luck."""
    baseline: tuple[float, float]
    """How often the judge passes a bad reply, and how often it fails a good one."""
    condition: tuple[float, float]
    blind: bool = False
    """The judge scores the condition as it did the baseline, so it sees no effect."""


LEANING = {
    "agrees 90%, leans 20 points": World(300, 0.5, (0, 0.18), (0.22, 0)),
    "agrees 90%, leans 10 points": World(300, 0.5, (0.1, 0.1), (0.22, 0)),
    "agrees 97%, leans 6 points, 3,000 tasks": World(3000, 0.9, (0, 0), (0.14, 0)),
    "agrees 92%, leans 16 points, 3,000 tasks": World(3000, 0.9, (0, 0), (0.35, 0)),
    "sees no difference at all": World(300, 1, (0.1, 0.1), (0.1, 0.1), blind=True),
}
FAIR = {
    "300 tasks, independent arms": World(300, 0, (0.1, 0.1), (0.1, 0.1)),
    "1,000 tasks, independent arms": World(1000, 0, (0.1, 0.1), (0.1, 0.1)),
    "300 tasks, arms alike on half": World(300, 0.5, (0.1, 0.1), (0.1, 0.1)),
    "1,000 tasks, arms alike on half": World(1000, 0.5, (0.1, 0.1), (0.1, 0.1)),
}


def waves(world, effect, draws, seed=""):
    """Return people's differences and the judge's, as waves by tasks."""
    rng = np.random.default_rng(zlib.crc32(f"{world} {effect} {seed}".encode()))
    luck, other, alike, *slips = rng.random((5, draws, world.tasks), dtype=np.float32)
    people = luck < PASS_RATE, np.where(alike < world.alike, luck, other) < PASS_RATE + effect
    judged = [
        np.where(good, slip >= fails, slip < passes)
        for good, slip, (passes, fails) in zip(
            people, slips, (world.baseline, world.condition), strict=True
        )
    ]
    return people[1] * 1.0 - people[0], (judged[1] * 1.0 - judged[0]) * (not world.blind)


def batches(world, effect, draws):
    for start in range(0, draws, BATCH):
        yield waves(world, effect, min(BATCH, draws - start), start)


def corrected(people, judged, size, alpha=None):
    """Return each wave's judgement from its first `size` labelled tasks."""
    *arrays, _ = vars(estimate(people[:, :size], judged)).values()
    return [
        judge_estimates([Estimate(*own, size)], MARGIN, alpha or sample_alpha(1))
        for own in zip(*arrays, strict=True)
    ]


def is_false(found, effect):
    wrong = {"helped": effect <= 0, "harmed": effect >= 0, "no_effect": abs(effect) >= MARGIN}
    return wrong.get(found.verdict, False) or (found.no_worse and effect <= -MARGIN)


def errors(world, effect, draws):
    """Return, for each size of sample, the share of false verdicts and the coverage."""
    found = {size: [] for size in SIZES}
    for people, judged in batches(world, effect, draws):
        for size in SIZES:
            found[size] += corrected(people, judged, size)
    return {
        size: (
            np.mean([is_false(each, effect) for each in own]),
            np.mean([each.interval[0] <= effect <= each.interval[1] for each in own]),
        )
        for size, own in found.items()
    }


def at_face_value(world, effect, draws):
    _, judged = waves(world, effect, draws)
    return np.mean([is_false(judge([Paired(own)], MARGIN)[0], effect) for own in judged])


def worth(world, draws):
    """Return how many pairs labelled alone match 50 with the judge: in variance, and in width."""
    people, judged = waves(world, 0, draws)
    found = estimate(people[:, :50], judged)
    low, high = found.interval(sample_alpha(1))

    def width(size):
        return np.mean([np.ptp(padded_t(own[:size])) for own in people[:BATCH]])

    matched = max(size for size in range(40, 150) if width(size) >= np.mean(high - low))
    return round(people.var() / np.mean(found.mean**2)), matched


def enlarged(world, effect, draws):
    """Return how often some sample of `STEPS` errs: with the shares, and if each spent all 5%."""
    erred = []
    for people, judged in batches(world, effect, draws):
        own = np.zeros((2, len(people)), bool)
        for number, size in enumerate(STEPS, 1):
            for row, alpha in enumerate((sample_alpha(number), ALPHA)):
                own[row] |= [is_false(it, effect) for it in corrected(people, judged, size, alpha)]
        erred.append(own)
    return np.hstack(erred).mean(axis=1)


def four_arms(world, draws):
    """Return how often any of four comparisons with no effect has a false verdict."""
    arms = [corrected(*waves(world, 0, draws, f"arm {arm}"), 50) for arm in range(4)]
    # Holm's step only ever takes a verdict away.
    erring = (own for own in zip(*arms, strict=True) if any(is_false(it, 0) for it in own))
    return sum(any(is_false(it, 0) for it in with_holm(own, MARGIN)) for own in erring) / draws


def main(draws="4000"):
    draws, false, coverage = int(draws), [], []
    print(f"| judge | true effect | face value | {' | '.join(f'{n} pairs' for n in SIZES)} |")
    for name, world in LEANING.items():
        for effect in (0, -MARGIN)[world.blind :]:
            rates = errors(world, effect, draws).values()
            false += [rate for rate, _ in rates]
            coverage += [covered for _, covered in rates]
            own = " | ".join(f"{rate:.1%} / {covered:.1%}" for rate, covered in rates)
            face = at_face_value(world, effect, min(draws, BATCH))
            print(f"| {name} | {effect * 100:g} | {face:.0%} | {own} |", flush=True)
    first = next(iter(LEANING.values()))
    for effect in (0, -MARGIN):
        shared, unshared = enlarged(first, effect, draws // 2)
        false.append(shared)
        print(f"Enlarged until wrong, at {effect * 100:g}: {shared:.1%} ({unshared:.1%} unshared)")
    false.append(four_arms(first, draws))
    print(f"Any of four comparisons: {false[-1]:.1%}")
    worths = {name: worth(world, draws) for name, world in FAIR.items()}
    for name, (by_variance, by_width) in worths.items():
        print(f"{name}: 50 pairs are worth {by_variance} in variance, {by_width} in width")
    enough = min(next(iter(worths.values()))) >= LEAST_WORTH
    return int(max(false) > MOST_FALSE or min(coverage) < LEAST_COVERAGE or not enough)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
