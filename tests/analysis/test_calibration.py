"""A seeded slice of benchmarks/calibration.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from frames import cells, design, findings

from ctxlab.analysis import verdict
from ctxlab.analysis.early_stopping import settled

bench = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/calibration.py"))
CONCENTRATED = bench.Scenario("Concentrated effect", bench.concentrated, 6, 0.1)


@pytest.mark.parametrize(
    "scenario",
    [
        CONCENTRATED,
        bench.Scenario("Rare flips", bench.rare_flips, 28, 0.1, repeats=1),
        bench.Scenario("Binary", bench.binary, 30, 0.0),
        bench.Scenario("Graded", bench.quarters, 60, 0.1),
        bench.Scenario("Lopsided", bench.lopsided, 30, 0.0, repeats=1),
        bench.Scenario("Families", bench.families, 60, 0.0, family_size=3),
        bench.Scenario("Missing", bench.failures_lost, 60, 0.0),
        bench.Scenario("Early stopping", bench.binary, 60, 0.0, stop_early=True),
    ],
    ids=lambda scenario: scenario.name,
)
def test_intervals_cover_and_verdicts_are_rarely_false(scenario):
    assert bench.measure(scenario, 1000).calibrated


def test_the_benchmark_fails_an_interval_without_padding(monkeypatch):
    def plain(differences, alpha):
        half = 2.571 * differences.std(ddof=1) / 6**0.5
        return differences.mean() - half, differences.mean() + half

    monkeypatch.setattr(verdict, "padded_t", plain)
    assert not bench.measure(CONCENTRATED, 300).calibrated


def test_each_scenario_has_the_effect_it_claims():
    hidden = (bench.lost_at_random, bench.failures_lost)
    for world, effect in {(s.world, s.effect) for s in bench.scenarios() if s.world not in hidden}:
        baseline, condition, *_ = world(np.random.default_rng(0), (2000, 60, 1), effect)
        assert condition.mean() - baseline.mean() == pytest.approx(effect, abs=0.01)


@pytest.mark.parametrize("world", [bench.lost_at_random, bench.three_conditions])
def test_the_benchmark_concludes_what_a_wave_and_its_report_would(world):
    scenario = bench.Scenario("Whole", world, 80, 0.3, family_size=2, stop_early=True)
    for wave in bench.simulate(scenario, 3):
        judged, look = bench.conclude(wave, 2, bench.plan_looks(scenario))
        frame = cells(**dict(zip("abcd", wave, strict=False)))
        unit = frame["task"].str[1:].astype(int) // 2
        frame = frame.assign(family=unit, block=unit // 4)
        rule = design(*frame["condition"].unique(), stop_early=True)
        for done in range(1, 11):
            unsent = frame["block"] >= done
            so_far = frame.assign(status=frame["status"].mask(unsent, "pending"))
            if settled(so_far, rule, "small"):
                break
        report = findings(so_far.assign(skip=np.where(unsent, "stopped", "")), rule)
        assert done == look.blocks
        for found, expected in zip(report.comparisons, judged, strict=True):
            assert found.verdict == expected.verdict
            assert (*found.interval, found.p) == pytest.approx((*expected.interval, expected.p))


def test_a_real_effect_is_found():
    assert bench.measure(bench.POWERED, 1000).helped >= 0.9


def test_early_stopping_saves_most_calls():
    assert bench.measure(bench.STOPPED, 500).saved >= 0.6
