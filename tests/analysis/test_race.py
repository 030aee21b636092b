import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from frames import cells, design, findings

from ctxlab.analysis.cells import complete
from ctxlab.analysis.findings import analyse
from ctxlab.analysis.race import Race
from ctxlab.core.check import Check
from ctxlab.core.design import Arm

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/race.py"))


def in_blocks(**scores):
    frame = cells(**scores)
    return frame.assign(block=frame["task"].str[1:].astype(int) // 4, skip="")


def running(frame, rule):
    race = Race(complete(frame), rule)
    return race.running(race.looks[0].before)


def test_a_clear_winner_takes_under_half_the_calls():
    calls, wins, dropped, _ = BENCHMARK["measure"](*BENCHMARK["WORLDS"][BENCHMARK["CLEAR"]], 12)
    assert calls <= 0.5 and wins >= 0.9 and dropped == 0


def test_the_baseline_the_control_and_a_placebo_run_on_while_the_race_is_open():
    zeros, ones = [0] * 64, [1] * 64
    frame = in_blocks(none=zeros, a=ones, b=ones, weak=zeros, oracle=zeros, placebo=zeros)
    arms = "none", "a", "b", "weak", "oracle", Arm(name="placebo", role="check")
    rule = design(*arms, control="oracle", race=True)
    assert running(frame, rule) == {"none", "a", "b", "oracle", "placebo"}


def test_cells_that_failed_drop_no_condition():
    frame = in_blocks(none=[0] * 64, a=[1] * 64, down=[None] * 64)
    assert running(frame, design("none", "a", "down", race=True)) == {"none", "a", "down"}


def test_a_dropped_condition_is_judged_on_the_tasks_before_its_look_and_misses_none():
    frame = in_blocks(none=[0] * 64, a=[1] * 64, b=[1] * 64, weak=[0] * 64)
    rule = design("none", "a", "b", "weak", race=True)
    look = Race(complete(frame), rule).looks[0]
    skipped = (frame["condition"] == "weak") & (frame["block"] >= look.before)
    frame.loc[skipped, ["score", "status", "skip"]] = np.nan, "skipped", "stopped"
    found = findings(frame, rule)
    assert found.best == ("a", "b")
    assert [(it.tasks, it.missing, it.verdict) for it in found.comparisons] == [
        (64, 0, "helped"),
        (64, 0, "helped"),
        (look.units, 0, "inconclusive"),
    ]
    assert not found.after_the_fact and "after_the_fact" not in found.comparisons[0].warnings
    other = findings(frame, rule, baseline="weak").comparisons
    assert {(it.tasks, it.missing) for it in other} == {(look.units, 0)}
    assert "after_the_fact" in other[0].warnings


def test_the_winners_interval_widens_with_the_field_that_it_was_picked_from():
    def low(**others):
        frame = in_blocks(none=[0] * 64, a=[0, 1] * 32, **others)
        return findings(frame, design("none", "a", *others, race=True)).comparisons[0].interval[0]

    assert low(**{name: [0] * 64 for name in "bcdefg"}) < low() - 0.03


def test_the_winners_harmed_check_and_slice_are_named_on_the_tasks_that_it_ran():
    refunds = np.arange(128) % 8 == 0
    frame = in_blocks(none=refunds * 1, a=1 - refunds, weak=[0] * 128)
    frame["check:valid"] = 1.0 * (frame["condition"] != "a")
    checks = (Check(name="valid", grader="regex"),)
    rule = design("none", "a", "weak", race=True).model_copy(update={"checks": checks})
    look = Race(complete(frame), rule).looks[-2]
    skipped = frame["block"] >= look.before
    frame.loc[skipped, ["score", "check:valid"]] = np.nan
    frame.loc[skipped, ["status", "skip"]] = "skipped", "stopped"
    topics = pd.DataFrame({"topic": np.where(refunds, "refunds", "other")}, frame["task"].unique())
    found = analyse(frame, rule, labels=topics)
    winner = found.comparisons[0]
    assert (found.best, winner.verdict, winner.missing) == (("a",), "helped", 0)
    assert {"slice_harmed", "check_harmed"} <= set(winner.warnings)
    assert sum(each.tasks for each in winner.slices) == look.units
