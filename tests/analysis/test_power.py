import numpy as np
import pytest
from frames import cells, design, first

from ctxlab.analysis.power import (
    Assumed,
    Measured,
    detectable_effect,
    differences,
    measure,
    power,
    units_needed,
)
from ctxlab.core.design import Arm
from ctxlab.errors import InputError

RULE = design("none", "notes")


@pytest.mark.parametrize(("baseline", "effect"), [(0.35, 0.3), (0.65, -0.3)])
def test_power_is_seeded_and_is_what_the_report_then_finds(baseline, effect):
    noise, rng = Assumed(baseline), np.random.default_rng(0)
    waves = [
        cells(none=rng.random(40) < baseline, notes=rng.random(40) < baseline + effect)
        for _ in range(60)
    ]
    found = np.mean([first(wave).verdict in ("helped", "harmed") for wave in waves])
    assert power(noise, RULE, 40, effect) == power(noise, RULE, 40, effect)
    assert power(noise, RULE, 40, effect) == pytest.approx(found, abs=0.15)


def test_repeats_help_but_do_not_stand_in_for_tasks():
    once, thrice, endless = (units_needed(Assumed(0.35, n), RULE, 0.3) for n in (1, 3, 10**6))
    assert once > thrice > endless > 15


def test_showing_no_effect_takes_the_textbook_number_of_tasks():
    textbook = (1.96 + 1.2816) ** 2 * 0.5 / 0.1**2
    assert units_needed(Assumed(), RULE, 0) == pytest.approx(textbook, rel=0.05)


def test_five_tasks_can_detect_nothing():
    assert detectable_effect(Assumed(), RULE, 5) is None


def test_the_detectable_effect_and_the_tasks_needed_agree():
    effect = detectable_effect(Assumed(), RULE, 60)
    assert units_needed(Assumed(), RULE, effect) == pytest.approx(60, rel=0.15)


def test_a_large_plan_agrees_with_the_textbook():
    textbook = (1.96 + 0.8416) ** 2 * 0.5 / 0.02**2
    assert units_needed(Assumed(), RULE, 0.02) == pytest.approx(textbook, rel=0.04)


def test_more_comparisons_and_looks_cost_power():
    plain = power(Assumed(), RULE, 120, 0.15)
    assert power(Assumed(), design("none", "a", "b", "c"), 120, 0.15) < plain
    assert power(Assumed(), design("none", "a", stop_early=True), 120, 0.15) < plain


def test_an_impossible_effect_is_refused_rather_than_clipped():
    with pytest.raises(InputError, match=r"no larger than 0\.10"):
        power(Assumed(0.9), RULE, 30, 0.3)


@pytest.mark.parametrize("effect", [0.15, -0.3])
def test_measured_noise_carries_the_whole_effect_near_the_ceiling(effect):
    noise = Measured(np.array([[1, 1], [1, 1], [1, 2 / 3], [0, 1 / 3], [1, 1]]))
    assert differences(noise, effect, (300, 400), 0).mean() == pytest.approx(effect, abs=0.005)


def test_a_noisy_calibration_asks_for_more_tasks():
    rule = design("none", Arm(name="again", role="calibration", copy_of="none"))
    quiet = measure(cells(none=[0, 1] * 10, again=[0, 1] * 10), rule, "small")
    noisy = measure(cells(none=[0, 1] * 10, again=[0, 0, 1, 1] * 5), rule, "small")
    assert (quiet.spread, noisy.spread) == pytest.approx((0, 0.5**0.5))
    assert 20 < units_needed(quiet, RULE, 0.2) < units_needed(noisy, RULE, 0.2)
    assert measure(cells(none=[0], notes=[1]), RULE, "small") is None
