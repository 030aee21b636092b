"""Results that others published, reproduced from their rows by `import` and `report --json`."""

from pathlib import Path

import pandas as pd
import pytest

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")


def comparison(report, condition):
    return next(each for each in report["comparisons"] if each["condition"] == condition)


def test_context_files_for_a_coding_agent(lab):
    words = DATA / "context-files-claude.csv", "--map=condition=strategy", "--map=score=passed"
    assert lab.ctxlab("import", *words).status == 2
    assert lab.ctxlab("import", *words, "--keep", "last").status == 0
    report = lab.ctxlab("report", "--json").json
    scores = {arm["condition"]: round(arm["score"], 3) for arm in report["arms"]}
    assert scores == {"none": 0.533, "always_on": 0.556, "selective": 0.556}
    assert report["omnibus"][0]["p"] == 1
    found = comparison(report, "always_on")
    assert (found["baseline"], round(found["difference"], 3)) == ("none", 0.022)
    assert found["p"] == found["observed_p"] == 1
    assert found["bootstrap"] == pytest.approx([-0.044, 0.089], abs=0.001)
    assert found["interval"] == pytest.approx([-0.179, 0.218], abs=0.001)
    assert found["verdict"] == "inconclusive" and "zero_tokens" in found["warnings"]
    assert found["token_ratio"] is None


def test_influence_on_a_ladder_of_bundles(lab):
    rows = pd.read_csv(DATA / "ladder-run.csv", keep_default_na=False).query("repeat == 0")
    rows["reply"] = rows[["action", "target", "value", "reason"]].agg(" ".join, axis=1)
    rows.to_csv("ladder.csv", index=False)
    assert lab.ctxlab("import", "ladder.csv").status == 0
    names = ("tasks", "reply_changed", "action_changed", "improved", "degraded", "unchanged")
    for baseline, counts in (("none", [6, 6, 4, 2, 1, 3]), ("gated", [6, 4, 0, 0, 0, 6])):
        report = lab.ctxlab("report", "--json", "--baseline", baseline).json
        assert [comparison(report, "compiler")[name] for name in names] == counts


def test_a_wave_where_every_arm_scored_zero(lab):
    assert lab.ctxlab("import", DATA / "all-zero-wave.csv").status == 0
    found = lab.ctxlab("report", "--json").json["comparisons"]
    assert [(c["verdict"], "floor" in c["warnings"]) for c in found] == [("inconclusive", True)] * 2
