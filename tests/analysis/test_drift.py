import runpy
from pathlib import Path

import numpy as np

from ctxlab.analysis.drift import alarms

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/drift.py"))


def nights(*runs):
    """Each run is a number of nights, and the tasks of 100 that fail on them."""
    return np.array([~np.isin(range(100), fail) for n, fail in runs for _ in range(n)], float)


def test_an_unchanged_year_seldom_alarms_and_a_loss_is_caught_in_days():
    assert BENCHMARK["false_alarms"]("Pass rates spread evenly", 60) <= 0.05
    assert BENCHMARK["delay"]("Every task passes half the time", 30, 40) <= 10


def test_the_alarm_stays_on_however_long_the_loss_lasts():
    (alarm,) = alarms(nights((5, []), (400, range(10))))
    assert (alarm.began, alarm.raised, alarm.cleared, alarm.difference) == (5, 5, None, -0.1)


def test_it_clears_when_the_score_is_back_and_can_be_raised_again():
    found = alarms(nights((5, []), (50, range(20)), (3, []), (2, range(20))))
    assert [(it.raised, it.cleared) for it in found] == [(5, 55), (58, None)]


def test_a_recovery_in_part_leaves_an_alarm_on():
    *_, last = alarms(nights((5, []), (3, range(80)), (3, range(20))))
    assert (last.raised, last.cleared) == (8, None)


def test_an_edit_that_trades_some_tasks_for_others_does_not_add_up_to_an_alarm():
    assert not any(alarms(nights((30, range(8)), (100, range(50, 62)))))


def test_a_gain_is_no_drift():
    assert not any(alarms(nights((10, range(50)), (30, []))))
