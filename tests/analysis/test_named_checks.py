import runpy
from pathlib import Path

import numpy as np
import pytest
from frames import cells, design, first, per_arm

from ctxlab.core.check import Check


def verdicts(tasks, checks, edit=lambda frame: frame, **keys):
    """`checks` has each check's score in the baseline and in the condition."""
    scores = np.arange(tasks) % 2
    frame = cells(none=scores, notes=scores)
    for name, (before, after) in checks.items():
        frame[f"check:{name}"] = per_arm(frame, none=before, notes=after).astype(float)
    listed = tuple(Check(name=name, grader="f1") for name in checks)
    rule = design("none", "notes", **keys).model_copy(update={"checks": listed})
    return [check.verdict for check in first(edit(frame), rule).checks]


@pytest.mark.parametrize(("count", "fewest"), [(1, 6), (2, 7), (3, 7), (4, 8), (6, 8)])
def test_more_checks_take_more_tasks(count, fewest):
    checks = {str(number): (1, 0) for number in range(count)}
    assert set(verdicts(fewest - 1, checks)) == {"inconclusive"}
    assert set(verdicts(fewest, checks)) == {"harmed"}


def test_missing_scores_are_bounded_and_never_taken_for_0():
    def lose_half(frame):
        lost = (frame["condition"] == "notes") & (frame.index % 2 == 0)
        return frame.assign(**{"check:a": frame["check:a"].mask(lost)})

    assert verdicts(80, {"a": (1, 1), "b": (1, 1)}, lose_half) == ["inconclusive", "no_effect"]


def test_no_verdict_where_none_could_have_shown():
    checks = {"never": (0, 0), "always": (1, 1), "lost": (1, 0)}
    assert verdicts(80, checks) == ["inconclusive", "no_effect", "harmed"]
    assert verdicts(80, checks, control="notes") == ["inconclusive", "inconclusive", "harmed"]
    identical = verdicts(80, checks, lambda frame: frame.assign(render_digest="same"))
    assert set(identical) == {"inconclusive"}


def test_checks_allow_for_early_looks():
    assert verdicts(139, {"a": (1, 1)}, margin=0.02) == ["no_effect"]

    def in_blocks(frame):
        return frame.assign(block=frame.index % 139)

    looked_at = verdicts(139, {"a": (1, 1)}, in_blocks, margin=0.02, stop_early=True)
    assert looked_at == ["inconclusive"]


def test_a_slice_of_the_simulation():
    bench = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/check_calibration.py"))
    assert bench["measure"](*bench["WORLDS"]["5 checks, binary"], 200, 0.0, 400) <= 0.065
