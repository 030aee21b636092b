"""A length is said to hold only when the intervals support it."""

import numpy as np
import pandas as pd

from ctxlab.analysis.cells import complete
from ctxlab.analysis.length_sweep import sweeps
from ctxlab.bundles.filler import Place
from ctxlab.core.design import Arm, Decision, Design


def sweep(plain, padded, margin=0.1):
    """`padded` has the scores for each length and depth. NaN is a missing cell."""
    places = [Place(sweep="p", unpadded="plain", length=n, depth=d) for n, d in padded]
    scores = {"plain": plain} | dict(zip((p.name for p in places), padded.values(), strict=True))
    rows = [(f"t{n}", arm, score) for arm, own in scores.items() for n, score in enumerate(own)]
    cells = complete(pd.DataFrame(rows, columns=["task", "condition", "score"]))
    design = Design(arms=tuple(Arm(name=n) for n in scores), decision=Decision(margin=margin))
    (found,) = sweeps(cells, design, {place.name: place for place in places}, set())
    return found


def passes(right, tasks=40):
    return [1.0] * right + [0.0] * (tasks - right)


def test_equal_scores_on_few_tasks_show_nothing():
    found = sweep(passes(8, 8), {(100, 0): passes(8, 8)})
    assert (found.holds_to, found.falls_at, found.points[0].standing) == (None, None, "open")


def test_one_bad_depth_ends_it_though_the_mean_is_within_the_margin():
    padded = {(n, d / 4): passes(40) for n in (100, 200) for d in range(5)}
    found = sweep(passes(40), padded | {(200, 0.5): passes(28)})
    assert (found.holds_to, found.falls_at) == (100, 200)


def test_a_length_beyond_a_doubtful_one_is_not_claimed():
    found = sweep(passes(40), {(100, 0): passes(40), (200, 0): passes(37), (400, 0): passes(40)})
    assert (found.holds_to, found.falls_at) == (100, None)


def test_missing_cells_count_at_their_worst():
    found = sweep(passes(40), {(100, 0): [1.0] * 34 + [np.nan] * 6})
    assert (found.points[0].score, found.holds_to, found.falls_at) == (1, None, None)


def test_a_score_with_no_room_to_fall_holds_nowhere():
    assert sweep(passes(6, 100), {(100, 0): passes(6, 100)}).holds_to is None


def test_false_claims_are_rare():
    """At 200 tokens the true loss is just the margin, and at 100 there is none."""
    rng, overreached, false_falls = np.random.default_rng(0), 0, 0
    for _ in range(40):
        rates = {(100, 0): 0.95, (100, 1): 0.95, (200, 0): 0.75, (200, 1): 0.95}
        padded = {place: (rng.random(60) < rate) * 1.0 for place, rate in rates.items()}
        found = sweep((rng.random(60) < 0.95) * 1.0, padded, margin=0.2)
        overreached += found.holds_to == 200
        false_falls += found.falls_at == 100
    assert overreached <= 2 and false_falls <= 2
