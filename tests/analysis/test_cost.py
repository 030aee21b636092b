import runpy
from pathlib import Path

import numpy as np
import pytest
from frames import cells, design, first, per_arm

from ctxlab.analysis.intervals import ratio_of_totals
from ctxlab.core.design import Arm, Preparation

HALF = [0, 1] * 30


def spending(short_tokens, short=HALF, full=HALF):
    frame = cells(full=full, short=short)
    return frame.assign(input_tokens=per_arm(frame, full=990, short=short_tokens - 10.0)).assign(
        output_tokens=10
    )


@pytest.mark.parametrize(
    ("tokens", "saving"), [(500, "shown"), (795, "not_shown"), (950, "ruled_out")]
)
def test_a_saving_needs_its_whole_interval_past_the_target(tokens, saving):
    found = first(spending(tokens))
    low, high = found.costs.tokens.ratio_interval
    assert low < found.token_ratio == pytest.approx(tokens / 1000) and low < high
    assert found.costs.saving == saving


def test_a_saving_needs_quality_within_the_margin():
    assert first(spending(500, short=[0] * 20 + HALF[20:])).costs.saving == "quality_unproven"


def test_failing_cheaply_is_no_saving_but_succeeding_cheaply_is():
    assert first(spending(500, [0] * 60, [0] * 60)).costs.saving == "quality_unproven"
    assert first(spending(500, [1] * 60, [1] * 60)).costs.saving == "shown"


def test_preparation_is_charged():
    rule = design("full", Arm(name="short", preparation=Preparation(tokens=30_000)))
    found = first(spending(500), rule)
    assert (found.token_ratio, found.costs.saving) == (1, "ruled_out")


def test_a_failed_cell_is_charged():
    frame = spending(500)
    frame.loc[119, ["status", "input_tokens"]] = ["error", 30_490]
    assert first(frame).costs.tokens.condition_total == 60_000


def test_an_unmeasured_task_supports_no_claim():
    frame = spending(500)
    frame.loc[119, "input_tokens"] = np.nan
    costs = first(frame).costs
    assert (costs.tokens.ratio, costs.tokens.unmeasured, costs.saving) == (0.5, 1, "not_measured")


def test_a_zero_count_is_a_broken_meter():
    frame = spending(500)
    frame.loc[119, "output_tokens"] = 0
    found = first(frame)
    assert found.token_ratio is None and "zero_tokens" in found.warnings


def test_arms_measured_differently_are_not_compared():
    frame = spending(500)
    found = first(frame.assign(meter=per_arm(frame, full="server", short="estimate")))
    assert found.token_ratio is None and "different_meters" in found.warnings


def test_the_total_and_the_typical_task_can_disagree():
    frame = cells(full=[1] * 4, short=[1] * 4).assign(seconds=[1, 1, 1, 97, 2, 2, 2, 44])
    seconds = first(frame).costs.seconds
    assert seconds.ratio == 0.5 and seconds.task_ratio > 1


@pytest.mark.parametrize("tasks", [6, 30])
def test_the_interval_of_a_total_covers_skewed_spending(tasks):
    rng = np.random.default_rng(0)
    waves = rng.lognormal(0, 1, (2000, 1, tasks)) * rng.lognormal(0, 0.4, (2000, 2, tasks))
    low, high = np.array([ratio_of_totals(*wave, 0.05) for wave in waves]).T
    assert np.mean((low < 1) & (high > 1)) >= 0.93


def test_a_total_that_is_all_one_task_has_no_interval():
    frame = cells(full=[1] * 3, short=[1] * 3).assign(tool_calls=[0, 0, 9, 1, 1, 1])
    calls = first(frame).costs.tool_calls
    assert (calls.ratio, calls.ratio_interval) == (pytest.approx(1 / 3), None)


@pytest.mark.parametrize(
    ("tasks", "repeats", "rule", "saving"),
    [(30, 1, 2, "typical_only"), (30, 3, 2, "shown"), (60, 1, 2, "shown"), (30, 1, 1, "shown")],
)
def test_a_total_is_claimed_only_if_one_runaway_would_not_undo_it(tasks, repeats, rule, saving):
    scores = [[task % 2] * repeats for task in range(tasks)]
    found = first(spending(500, scores, scores), design("full", "short", rule=rule))
    assert found.costs.saving == saving


def test_nothing_is_claimed_for_the_typical_task_when_runaways_ate_the_saving():
    frame = spending(500)
    frame.loc[119, "input_tokens"] = 30_000
    costs = first(frame).costs
    assert costs.tokens.task_ratio_interval[1] < 0.8 and costs.saving == "not_shown"


@pytest.mark.parametrize(("rule", "calibrated"), [(1, False), (2, True)])
def test_savings_are_rarely_false_when_some_runs_run_away(rule, calibrated):
    bench = runpy.run_path(Path(__file__).parents[2] / "benchmarks/saving_calibration.py")
    assert (bench["measure"](100, 0.4, 0.05, 0.8, 600, rule)["shown"] <= 0.05) == calibrated
