import numpy as np
import pytest
from frames import cells, design, findings, first
from scipy.special import ndtri

from ctxlab.analysis.early_stopping import checkpoints, settled
from ctxlab.analysis.intervals import padded_t
from ctxlab.experiment.order import block_size

RULE = design("none", "notes", stop_early=True)


def in_blocks(**scores):
    frame = cells(**scores)
    return frame.assign(block=frame["task"].str[1:].astype(int) // 4)


def after(frame, blocks, **rest):
    """The wave when this many blocks have run."""
    rest = rest or {"status": "pending"}
    frame = frame.assign(skip="")
    frame.loc[frame["block"] >= blocks, list(rest)] = list(rest.values())
    return frame


def stopping_block(frame, rule=RULE):
    blocks = range(1, frame["block"].max() + 2)
    return next((done for done in blocks if settled(after(frame, done), rule, "small")), None)


def stopped(frame, blocks):
    return after(frame, blocks, status="skipped", skip="stopped")


@pytest.mark.parametrize("units", [1, 6, 23, 30, 120, 25_000])
def test_the_looks_spend_five_percent_in_all(units):
    blocks = np.bincount(np.arange(units) // block_size(units)).tolist()
    assert sum(look.alpha for look in checkpoints(blocks, rule=1)) == pytest.approx(0.05)
    planned = checkpoints(blocks)
    assert planned[-1].units == units and planned[-1].alpha > 0.044
    seen, alphas = np.array([(look.units, look.alpha) for look in planned]).T
    steps = np.random.default_rng(0).normal(size=(400_000, len(seen)))
    z = (steps * np.sqrt(np.diff(seen, prepend=0))).cumsum(axis=1) / np.sqrt(seen)
    assert (np.abs(z) > ndtri(1 - alphas / 2)).any(axis=1).mean() == pytest.approx(0.05, abs=0.001)


@pytest.mark.parametrize("seed", range(4))
def test_the_report_agrees_with_the_stop(seed):
    rng = np.random.default_rng(seed)
    frame = in_blocks(none=rng.random((120, 3)) < 0.35, notes=rng.random((120, 3)) < 0.65)
    blocks = stopping_block(frame)
    found = findings(stopped(frame, blocks), RULE)
    (comparison,) = found.comparisons
    assert (comparison.verdict, comparison.missing) == ("helped", 0)
    assert (comparison.stopped.units, comparison.stopped.planned_units) == (blocks * 4, 120)
    assert comparison.interval[0] < comparison.observed_interval[0]
    assert (found.arms[0].cells, found.omnibus[0].p) == (360, None)


def test_a_wave_is_looked_at_only_as_planned():
    frame = in_blocks(none=[0] * 120, notes=[1] * 120)
    stops = [done for done in range(31) if settled(after(frame, done), RULE, "small")]
    assert stops == [4, 6, 9, 14, 20]
    assert not settled(after(frame, 4), design("none", "notes"), "small")


def test_an_unplanned_stop_leaves_missing_cells():
    found = first(stopped(in_blocks(none=[0] * 120, notes=[1] * 120), 5), RULE)
    assert (found.verdict, found.missing, found.stopped) == ("inconclusive", 200, None)


@pytest.mark.parametrize(("rule", "alpha"), [(1, 0.03), (2, 0.0459)])
def test_a_wave_that_ran_to_its_end_still_pays_for_its_looks(rule, alpha):
    frozen = design("none", "notes", stop_early=True, rule=rule)
    found = first(in_blocks(none=[0, 1] * 60, notes=[1, 0] * 60), frozen)
    assert found.interval == pytest.approx(padded_t(np.array([1.0, -1.0] * 60), alpha))


def test_a_wave_does_not_stop_just_short_of_no_worse():
    frame = in_blocks(none=[0, 1] * 36, notes=[0, 1] * 36)
    at_look = first(stopped(frame, 12), RULE)
    assert (at_look.verdict, at_look.no_worse, at_look.stopped.units) == ("no_effect", False, 48)
    assert stopping_block(frame) is None
    assert stopping_block(frame, design("none", "notes", stop_early=True, rule=1)) == 12


def test_every_comparison_must_be_settled():
    frame = in_blocks(none=[0, 0, 0, 1] * 10, notes=[1] * 40, other=[1, 0, 0, 0] * 10)
    assert stopping_block(frame, design("none", "notes", "other", stop_early=True)) is None


def test_no_effect_stops_a_wave_but_a_floor_does_not():
    alike = in_blocks(none=[0, 1] * 60, notes=[0, 1] * 60)
    assert stopping_block(alike) == 20
    assert stopping_block(alike, design("none", "notes", stop_early=True, rule=1)) == 14
    assert stopping_block(in_blocks(none=[0] * 120, notes=[0] * 120)) is None


def test_cells_reused_from_later_blocks_do_not_join_the_look():
    frame = stopped(in_blocks(none=[0] * 16 + [1] * 104, notes=[1] * 16 + [0] * 104), 4)
    frame.loc[frame["block"] > 10, ["status", "skip"]] = ["graded", ""]
    assert (first(frame, RULE).tasks, first(frame, RULE).verdict) == (16, "helped")


def test_a_cell_left_for_later_does_not_move_the_look():
    frame = in_blocks(none=np.zeros((200, 1)), notes=np.ones((200, 1)))
    look = stopping_block(frame)
    for left, blocks, stops in ((1, look, True), (look, look + 1, False)):
        wave = after(frame, blocks)
        wave.loc[(wave["block"] == left).idxmax(), "status"] = "pending"
        assert settled(wave, RULE, "small", blocks) == stops
