import runpy
from pathlib import Path

import pandas as pd
from frames import cells, design

from ctxlab.analysis.findings import analyse

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/slices.py"))


def sliced(frame, kinds):
    labels = pd.DataFrame({"kind": kinds}, frame["task"].unique())
    (found,) = analyse(frame, design("old", "new"), labels=labels).comparisons
    return found, {each.value: each for each in found.slices}


def test_a_loss_that_all_slices_share_names_none():
    found, slices = sliced(cells(old=[1] * 60, new=[0] * 60), list("abc") * 20)
    assert found.verdict == "harmed" and "slice_harmed" not in found.warnings
    assert [(it.tasks, it.difference, it.stands_out) for it in slices.values()] == [
        (20, -1, False)
    ] * 3


def test_a_slice_that_only_gains_less_stands_out_but_is_not_harmed():
    found, slices = sliced(cells(old=[0] * 60, new=[1, 1, 0] * 20), list("aab") * 20)
    assert slices["b"].stands_out and "slice_harmed" not in found.warnings


def test_a_family_counts_once_within_a_slice():
    frame = cells(old=[1] * 20 + [0] * 40, new=[0] * 20 + [1] * 40)
    kinds = ["fallen"] * 20 + ["other"] * 40
    assert sliced(frame, kinds)[1]["fallen"].harmed
    twins = frame.assign(family=frame["task"].map(lambda task: "f" * (task < "t00020")))
    assert not sliced(twins, kinds)[1]["fallen"].stands_out


def test_missing_cells_that_could_overturn_a_slices_loss_leave_it_unnamed():
    frame = cells(old=[1] * 8 + [0] * 52, new=[0] * 8 + [None] * 12 + [1] * 40)
    fallen = sliced(frame, ["fallen"] * 20 + ["other"] * 40)[1]["fallen"]
    assert (fallen.tasks, fallen.difference, fallen.harmed) == (8, -1, False)


def test_false_alarms_are_held_over_slices_and_columns_and_a_real_loss_is_found():
    measure, scenarios = BENCHMARK["measure"], BENCHMARK["ALIKE"] | BENCHMARK["UNLIKE"]
    assert measure(*scenarios["three columns of 8 × 30, coin-like"], 200)[0] <= 0.055
    assert measure(*scenarios["8 × 30, one gains 60 points"], 200)[1] <= 0.055
    assert measure(*scenarios["8 × 30, one loses 40 points"], 100)[1] >= 0.7
