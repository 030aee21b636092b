"""The decision rule, at its edges."""

import numpy as np
import pytest

from ctxlab.analysis.verdict import Paired, judge, units_to_settle, withhold


def paired(*differences):
    return Paired(np.array(differences, float))


def verdict(pair, margin=0.1, **more):
    return judge([pair], margin, **more)[0]


@pytest.mark.parametrize(("sign", "name"), [(1, "helped"), (-1, "harmed")])
def test_an_effect_needs_both_the_interval_and_the_test(sign, name):
    assert verdict(paired(*[sign] * 8)).verdict == name
    small = verdict(paired(*[sign * 0.05] * 8))
    assert small.p < 0.05 and small.verdict == "inconclusive"
    [crowded, *_] = judge([paired(*[sign] * 8)] + [paired(0, 0)] * 6, 0.1)
    assert min(sign * end for end in crowded.interval) > 0
    assert (crowded.p, crowded.verdict) == (pytest.approx(7 * 2 / 2**8), "inconclusive")


def test_no_effect_needs_the_whole_interval_inside_the_margin():
    assert verdict(paired(*[0] * 28)).verdict == "no_effect"
    assert verdict(paired(*[0] * 27)).verdict == "inconclusive"
    for sign in (1, -1):
        leaning = paired(sign, *[0] * 39)
        reach = max(map(abs, verdict(leaning).interval))
        assert verdict(leaning, reach).verdict == "inconclusive"
        assert verdict(leaning, reach + 1e-9).verdict == "no_effect"


def test_a_real_effect_below_the_margin_is_still_an_effect():
    assert verdict(paired(*[0.05] * 200)).verdict == "helped"


def test_a_look_that_may_spend_a_tenth_has_ten_times_the_p_and_a_wider_interval():
    whole, look = (verdict(paired(*[1] * 8), alpha=alpha) for alpha in (0.05, 0.005))
    assert look.p == pytest.approx(10 * whole.p) and look.verdict == "inconclusive"
    assert look.interval[0] < whole.interval[0]
    assert verdict(paired(1, -1), alpha=0.005).p == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_missing_cells_count_at_their_least_favourable(sign):
    def missing(count):
        seen = [sign] * 20
        cases = (np.array(seen + [end] * count, float) for end in (-1, 1))
        return verdict(Paired(np.array(seen, float), tuple(cases)))

    against, along = (verdict(paired(*[sign] * 20, *[end * sign] * 2)) for end in (-1, 1))
    assert missing(2).p == against.p > along.p and missing(2).verdict == against.verdict
    ends = (*against.interval, *along.interval)
    assert missing(2).interval == (min(ends), max(ends))
    assert missing(12).verdict == "inconclusive"
    # Each extreme is significant by itself, but in opposite directions.
    assert missing(200).p == 1
    small = np.full(20, sign * 0.02)
    assert verdict(Paired(small, (small, small))).p < 0.001


def test_a_withheld_verdict_keeps_its_figures():
    found = verdict(paired(*[1] * 8))
    assert (withhold(found).verdict, withhold(found).p) == ("inconclusive", found.p)


@pytest.mark.parametrize("seen", [[1, 1, 0, 0, 0, -1], [-1, 0, 0, 0], [0.5, -0.5], [1, -1, 0]])
def test_the_tasks_that_would_settle_it_do_so_about_four_times_in_five(seen):
    needed = units_to_settle(np.array(seen, float), 0.1, 0.05)
    waves = np.random.default_rng(0).choice(np.array(seen, float), (300, needed))
    settled = np.mean([verdict(Paired(wave)).verdict != "inconclusive" for wave in waves])
    assert 0.55 < settled < 0.9


def test_tasks_to_settle_at_the_extremes():
    assert units_to_settle(np.zeros(2), 0.1, 0.05) == 28
    assert units_to_settle(np.ones(2), 0.1, 0.05) == 6
    assert units_to_settle(np.ones(1), 0.1, 0.05) is None


def test_it_asks_for_enough_differing_tasks_for_the_test_at_a_strict_level():
    needed = units_to_settle(np.ones(2), 0.1, 0.0005)
    found = [verdict(paired(*[1] * n), alpha=0.0005).verdict for n in (needed - 1, needed)]
    assert found == ["inconclusive", "helped"]
