"""The whole study, with scripted readers answering its frozen plans in this process."""

import runpy
from pathlib import Path

import pytest

from ctxlab.ablation.study import ablate

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "ablation.py"))


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return BENCHMARK["subject_in"](tmp_path_factory.mktemp("ablation"))


def study(subject, passes):
    """`passes(task, has)`, where `has(n)` tells whether section n is in the context."""
    waves = BENCHMARK["Waves"](lambda task, text: passes(task, lambda n: f"# s{n}\n" in text))
    found = ablate(subject, waves.run)
    return found, {item.id: item for item in found.items if item.direction}, waves


def verdicts(items):
    return {name: item.confirmation and item.confirmation.verdict for name, item in items.items()}


def test_it_names_the_three_sections_in_half_the_calls_canaries_included(subject):
    runs = [BENCHMARK["measure"](subject, "exact", seed) for seed in range(6)]
    assert all(run["exactly right"] for run in runs)
    assert max(run["calls"] + run["canaries"] for run in runs) <= BENCHMARK["ONE_AT_A_TIME"] / 2


def test_a_reader_that_ignores_context_ends_it_after_one_wave(subject):
    found, items, waves = study(subject, lambda task, has: task % 2)
    assert (found.differing, items, found.proposal, len(waves.plans)) == (0, {}, None, 1)
    assert all(item.kept and item.rung == "present" for item in found.items)


@pytest.mark.parametrize("reader", ["blind, 10% flipped", "a coin for each prompt"])
def test_luck_in_the_search_earns_no_verdict(subject, reader):
    run = BENCHMARK["measure"](subject, reader, 0)
    assert run["waves"] > 3
    assert not run["a false verdict"]


def test_a_reader_that_errs_gets_repeats_and_keeps_the_right_sections(subject):
    placement = BENCHMARK["place"](1)
    waves = BENCHMARK["Waves"](BENCHMARK["erring"](placement.passes, 1))
    found = ablate(subject, waves.run)
    confirmed = {item.id for item in found.items if item.confirmed}
    assert confirmed == {f"s{n}" for n in (placement.first, placement.second, placement.spoiler)}
    assert found.noisy
    assert [plan.design.repeats for plan in waves.plans[-3:]] == [1, 5, 5]


def test_two_sections_that_each_suffice_are_both_found_and_both_kept(subject):
    found, items, _ = study(subject, lambda task, has: task > 9 or has(5) or has(40))
    assert verdicts(items) == {"s5": "helped", "s40": "helped"}
    assert (items["s5"].stand_ins, items["s40"].stand_ins) == (("s40",), ("s5",))
    assert [item.id for item in found.items if item.kept] == ["s5", "s40"]


def test_two_sections_that_only_work_together_are_both_found(subject):
    found, items, _ = study(subject, lambda task, has: task > 9 or (has(5) and has(40)))
    assert verdicts(items) == {"s5": "helped", "s40": "helped"}
    assert (items["s5"].needs, items["s40"].needs) == (("s40",), ("s5",))
    assert {item.rung for item in items.values()} == {"restoration"}
    assert found.proposal.comparison.degraded == 0


def test_two_sections_that_only_harm_together_are_both_found(subject):
    found, items, _ = study(subject, lambda task, has: task > 9 or not (has(0) and has(63)))
    assert verdicts(items) == {"s0": "harmed", "s63": "harmed"}
    assert found.proposal.comparison.verdict == "helped"


def test_a_section_that_matters_to_few_tasks_is_kept_without_a_verdict_or_a_causal_rung(subject):
    _, items, _ = study(subject, lambda task, has: has(7) if task < 2 else has(30))
    assert verdicts(items) == {"s7": None, "s30": "helped"}
    assert (items["s7"].helps, items["s7"].kept, items["s7"].rung) == (("0", "1"), True, "present")


def test_an_exception_stays_when_only_a_kept_rule_makes_it_matter(subject):
    def passes(task, has):
        return has(3) if task < 10 else task < 18 or not has(3) or has(50)

    found, items, _ = study(subject, passes)
    assert items["s50"].helps == ("18", "19")
    assert items["s50"].kept
    assert found.proposal.comparison.degraded == 0


def test_what_the_search_saw_counts_for_nothing_if_fresh_calls_do_not_bear_it_out(subject):
    waves = BENCHMARK["Waves"](lambda task, text: "# s9\n" in text)

    def run(plan, fresh):
        if fresh:
            waves.read = lambda task, text: task % 2
        return waves.run(plan, fresh)

    (item,) = (item for item in ablate(subject, run).items if item.direction)
    assert (len(item.helps), item.confirmation.verdict, item.rung) == (
        20,
        "inconclusive",
        "present",
    )


def test_confirming_calls_carry_bytes_that_the_search_never_sent(subject):
    _, items, waves = study(subject, lambda task, has: has(1) if task < 10 else not has(40))
    *searched, confirming, _ = waves.plans
    assert verdicts(items) == {"s1": "helped", "s40": "harmed"}
    assert not any(confirming.bundles.keys() & plan.bundles.keys() for plan in searched)


def test_every_wave_decodes_with_its_own_seed(subject):
    _, _, waves = study(subject, lambda task, has: has(1))
    seeds = [plan.readers["r"].options["seed"] for plan in waves.plans]
    assert len(set(seeds)) == len(seeds) > 3


def test_a_search_that_runs_out_says_so_and_the_proposal_is_seen_to_harm(subject):
    found, _, _ = study(subject, lambda task, has: all(has(n) for n in range(0, 64, 2)))
    assert len(found.unexplained) == 20
    assert found.proposal.comparison.verdict == "harmed"
