"""Results that others published, reproduced from their rows."""

from pathlib import Path

import pandas as pd
import pytest
from frames import design, findings, first

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the outside data is not here")


def test_context_files_for_a_coding_agent():
    rows = pd.read_csv(DATA / "context-files-claude.csv")
    rows = rows.rename(columns={"strategy": "condition", "passed": "score"})
    rows = rows.drop_duplicates(["task", "condition", "repeat"], keep="last")
    found = findings(rows, design("none", "always_on", "selective"))
    assert [round(arm.score, 3) for arm in found.arms] == [0.533, 0.556, 0.556]
    assert found.omnibus[0].p == 1
    always_on = found.comparisons[0]
    assert (round(always_on.difference, 3), always_on.p) == (0.022, 1)
    assert always_on.bootstrap == pytest.approx((-0.044, 0.089), abs=0.001)
    assert always_on.interval == pytest.approx((-0.179, 0.218), abs=0.001)
    assert always_on.verdict == "inconclusive" and "zero_tokens" in always_on.warnings


@pytest.mark.parametrize(
    ("baseline", "counts"), [("none", (6, 4, 2, 1, 3)), ("gated", (4, 0, 0, 0, 6))]
)
def test_influence_on_a_ladder_of_bundles(baseline, counts):
    rows = pd.read_csv(DATA / "ladder-run.csv", keep_default_na=False).query("repeat == 0")
    rows["reply_digest"] = rows[["action", "target", "value", "reason"]].agg(" ".join, axis=1)
    c = first(rows, design(baseline, "compiler"))
    assert (c.reply_changed, c.action_changed, c.improved, c.degraded, c.unchanged) == counts


def test_a_wave_where_every_arm_scored_zero():
    for found in findings(pd.read_csv(DATA / "all-zero-wave.csv")).comparisons:
        assert found.verdict == "inconclusive" and "floor" in found.warnings
