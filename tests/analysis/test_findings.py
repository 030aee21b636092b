import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from frames import cells, design, findings, first, per_arm

from ctxlab.core.design import Arm
from ctxlab.errors import InputError

HALF = [0, 1] * 30


@pytest.mark.parametrize(
    ("none", "notes", "verdict"),
    [
        ([0] * 12, [1] * 12, "helped"),
        ([1] * 12, [0] * 12, "harmed"),
        (HALF, HALF, "no_effect"),
        ([0, 1] * 3, [0, 1] * 3, "inconclusive"),
    ],
)
def test_the_four_verdicts(none, notes, verdict):
    assert first(cells(none=none, notes=notes)).verdict == verdict


def test_a_clear_interval_is_not_enough_without_the_sign_flip():
    frame = cells(none=[0] * 8, a=[1] * 6 + [0] * 2, b=[0] * 8, c=[0] * 8, d=[0] * 8)
    found = first(frame)
    assert found.interval[0] > 0 and found.observed_p == 2 / 2**6
    assert (found.p, found.verdict) == (4 / 2**6, "inconclusive")


def test_checks_stay_outside_the_holm_family():
    frame = cells(none=[0] * 8, a=[1] * 6 + [0] * 2, b=[0] * 8, c=[0] * 8, d=[0] * 8)
    rule = design("none", "a", *(Arm(name=name, role="check") for name in "bcd"))
    assert first(frame, rule).verdict == "helped"


def test_repeats_and_twins_add_no_evidence():
    repeated = cells(none=[[0] * 10] * 4, notes=[[1] * 10] * 4)
    twins = cells(none=[0] * 12, notes=[1] * 12)
    twins["family"] = twins["task"].str[1:].astype(int) % 4
    for found in (first(repeated), first(twins)):
        assert (found.units, found.p, found.verdict) == (4, 0.125, "inconclusive")


def test_a_family_named_like_a_task_is_another_unit():
    frame = cells(none=[0] * 3, notes=[1] * 3)
    assert first(frame.assign(family=np.where(frame["task"] == "t00000", "", "t00000"))).units == 2


def test_control_tasks_stay_out_of_the_effect_and_warn_when_failed():
    frame = cells(none=[0] * 12 + [1], notes=[1] * 13).assign(control=lambda f: f.task == "t00012")
    found = first(frame)
    assert (found.tasks, found.difference, found.warnings) == (12, 1, ())
    frame.loc[frame["control"] & (frame["condition"] == "notes"), "score"] = 0
    assert first(frame).warnings == ("negative_control",)


def test_readers_are_never_pooled():
    good, bad = cells(none=[0] * 12, notes=[1] * 12), cells(none=[1] * 12, notes=[0] * 12)
    found = findings(pd.concat([good, bad.assign(reader="big")])).comparisons
    assert [(c.reader, c.verdict) for c in found] == [("small", "helped"), ("big", "harmed")]


def test_the_order_of_rows_changes_nothing():
    rng = np.random.default_rng(0)
    frame = cells(none=rng.random(25), notes=rng.random(25))
    rule = design("none", "notes")
    assert findings(frame, rule) == findings(frame.sample(frac=1, random_state=1), rule)


def test_missing_cells_that_could_overturn_a_verdict_withhold_it():
    found = first(cells(none=[0] * 8 + [1] * 6, notes=[1] * 8 + [None] * 6))
    assert found.observed_interval[0] > 0 and found.observed_p < 0.05
    assert (found.verdict, found.missing, found.tasks_to_settle) == ("inconclusive", 6, None)
    assert found.bounds == pytest.approx((2 / 14, 8 / 14))
    assert "missing_cells" in found.warnings


def test_missing_cells_that_could_not_overturn_it_do_not():
    assert first(cells(none=[0] * 20, notes=[1] * 19 + [None])).verdict == "helped"


def test_missing_cells_can_withhold_no_effect():
    assert first(cells(none=HALF + [1] * 8, notes=HALF + [None] * 8)).verdict == "inconclusive"


@pytest.mark.parametrize("status", ["unreviewed", "cut_off", "undelivered", "pending", "skipped"])
def test_only_graded_and_unparsed_cells_have_scores(status):
    frame = cells(none=[0, 0, 0], notes=[1, 1, 1])
    frame.loc[[3, 4], "status"] = [status, "unparsed"]
    found = findings(frame)
    assert (found.arms[1].score, found.arms[1].parse_rate) == (0.5, 0.5)
    assert found.comparisons[0].missing == 1


@pytest.mark.parametrize(("score", "warning"), [(0, "floor"), (1, "ceiling")])
def test_a_wave_with_no_room_never_says_no_effect(score, warning):
    found = first(cells(none=[score] * 60, notes=[score] * 60))
    assert (found.verdict, found.tasks_to_settle) == ("inconclusive", None)
    assert warning in found.warnings


def test_two_arms_at_zero_are_no_floor_if_a_third_scores():
    assert first(cells(none=[0] * 60, a=[0] * 60, b=[1] * 60)).verdict == "no_effect"


def test_identical_arms_have_no_verdict_unless_declared_or_treated_differently():
    frame = cells(none=HALF, notes=HALF).assign(render_digest="same")
    assert first(frame).verdict == "inconclusive"
    assert "identical_arms" in first(frame).warnings
    copy = design("none", Arm(name="notes", role="calibration", copy_of="none"))
    assert first(frame, copy).verdict == "no_effect"
    treated = frame.assign(treatment=per_arm(frame, none="", notes="compacted"))
    assert first(treated).verdict == "no_effect"
    frame.loc[0, "render_digest"] = "other"
    assert "partly_identical" in first(frame).warnings


@pytest.mark.parametrize(
    ("oracle", "verdict"),
    [([1] * 60, "no_effect"), (HALF, "inconclusive"), ([None] * 60, "inconclusive")],
)
def test_no_effect_needs_the_positive_control_to_work(oracle, verdict):
    frame = cells(none=HALF, notes=HALF, oracle=oracle)
    found = first(frame, design("none", "notes", "oracle", control="oracle"))
    assert found.verdict == verdict
    assert ("positive_control" in found.warnings) == (verdict == "inconclusive")


def test_a_small_wave_does_not_fail_a_control_that_plainly_works():
    found = first(cells(none=[0] * 4, oracle=[1] * 4), design("none", "oracle", control="oracle"))
    assert "positive_control" not in found.warnings


def test_a_placebo_that_moves_the_score_is_named_on_the_real_comparison():
    rule = design("none", "notes", Arm(name="placebo", role="check"))
    for placebo, warnings in (([1] * 12, ("placebo_moved",)), ([0] * 12, ())):
        found = first(cells(none=[0] * 12, notes=[1] * 12, placebo=placebo), rule)
        assert found.warnings == warnings


def test_a_small_sure_effect_is_helped_with_a_warning():
    found = first(cells(none=HALF * 10, notes=[1] * 40 + (HALF * 10)[40:]))
    assert found.verdict == "helped" and "below_margin" in found.warnings


def test_graders_may_differ_between_tasks_but_not_within_one():
    frame = cells(none=[0, 0], notes=[1, 1])
    assert first(frame.assign(grader_version=frame["task"])).warnings == ()
    assert first(frame.assign(grader_version=frame["condition"])).warnings == ("mixed_graders",)


def test_an_arm_has_the_weakest_proof_of_its_cells():
    found = findings(
        cells(none=[0, 0], notes=[1, 1]).assign(proof=["wire", "rendered", None, "wire"])
    )
    assert [arm.proof for arm in found.arms] == ["wire", "none"]
    assert found.comparisons[0].warnings == ("unproven_delivery",)


def test_harm_has_its_own_verdict():
    frame = cells(none=[0] * 12, notes=[1] * 12)
    found = first(frame.assign(harmful=per_arm(frame, none=False, notes=True)))
    assert (found.verdict, found.harm.verdict) == ("helped", "harmed")
    assert "more_harm" in found.warnings
    assert first(frame).harm is None


def test_influence_stands_beside_the_noise_between_repeats():
    frame = cells(none=[[1, 1], [0, 0]], notes=[[1, 1], [0, 0]])
    found = first(frame.assign(reply_digest=list("aabcxybc"), action="hold"))
    assert (found.reply_changed, found.action_changed, found.unchanged) == (1, 0, 2)
    reply = found.influence.reply
    assert (reply.between_arms, reply.between_repeats) == (0.5, 0.75)


def test_a_reply_that_no_longer_parses_is_a_changed_action():
    frame = cells(none=[1, 0], notes=[0, 0]).assign(action=["hold", None, None, None])
    assert first(frame.assign(status=["graded", *["unparsed"] * 3])).action_changed == 1


def test_the_tasks_named_do_settle_it():
    none, notes = [0, 0, 0, 1, 1, 1, 0, 1], [1, 1, 1, 0, 1, 1, 0, 1]
    needed = first(cells(none=none, notes=notes)).tasks_to_settle
    rng = np.random.default_rng(0)
    drawn = [rng.integers(8, size=needed) for _ in range(40)]
    waves = [cells(none=np.take(none, at), notes=np.take(notes, at)) for at in drawn]
    assert 26 <= sum(first(wave).verdict == "helped" for wave in waves) <= 38


def test_another_baseline_is_labelled_as_chosen_after_the_fact():
    frame = cells(none=[0, 0], a=[1, 0], b=[1, 1])
    assert not findings(frame, baseline="none").after_the_fact
    found = findings(frame, baseline="a")
    assert [(c.baseline, c.condition) for c in found.comparisons] == [("a", "none"), ("a", "b")]
    assert found.after_the_fact and all("after_the_fact" in c.warnings for c in found.comparisons)
    with pytest.raises(InputError, match='Did you mean "none"'):
        findings(frame, baseline="non")


def test_the_frozen_pairs_are_the_ones_compared():
    rule = design("none", "a", "b", compare=(("a", "b"),))
    found = findings(cells(none=[0], a=[1], b=[1]), rule)
    assert [(c.baseline, c.condition) for c in found.comparisons] == [("a", "b")]


@pytest.mark.parametrize("stop_early", [False, True])
@pytest.mark.parametrize(
    "frame",
    [
        cells(none=[None] * 3, notes=[None] * 3).assign(status="pending"),
        cells(none=[1], notes=[0]),
        cells(none=[1, 0], notes=[None, None]),
        cells(none=[1, 0]),
        cells(none=[1], notes=[1]).assign(control=True),
        cells(none=[1], notes=[1]).assign(input_tokens=pd.array([None, 4], "Int64")),
        cells(none=[1], notes=[1]).assign(harmful=pd.array([None, True], "boolean")),
        cells(none=[1])[:0],
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_wave_gives_strict_json_and_no_verdict_from_nothing(frame, stop_early):
    found = findings(frame, design("none", "notes", stop_early=stop_early)).as_json()
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert {each["verdict"] for each in found["comparisons"]} <= {"inconclusive"}


def test_importing_the_report_leaves_out_the_slow_libraries():
    code = (
        "import sys, ctxlab.analysis.findings, ctxlab.reporting.terminal;"
        "sys.exit('scipy.stats' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
