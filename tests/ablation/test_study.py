"""The whole study, with scripted readers answering its frozen plans in this process."""

import random
import runpy
from pathlib import Path

import pytest

from ctxlab.ablation.study import ablate
from ctxlab.ablation.subject import Subject
from ctxlab.core.check import Check
from ctxlab.errors import InputError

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


@pytest.mark.parametrize(
    ("reader", "seed", "budget"),
    [
        ("three", 0, 350),
        ("three", 1, 350),
        ("three", 2, 350),
        ("tie", 1, 350),
        ("three-noisy", 1, 650),
        ("tie-noisy", 0, 650),
        ("either-noisy", 0, 650),
    ],
)
def test_it_names_exactly_the_planted_sections_within_its_budget(subject, reader, seed, budget):
    run = BENCHMARK["measure"](subject, reader, seed)
    assert run["exactly right"] and run["a right proposal"]
    assert run["calls"] <= budget and run["waves"] <= 15


def test_a_reader_that_ignores_context_has_nothing_named_or_proposed(subject):
    found, items, _ = study(subject, lambda task, has: task % 2)
    assert (found.differing, items, found.proposal) == (0, {}, None)
    assert all(item.kept and item.rung == "present" for item in found.items)


@pytest.mark.parametrize("reader", ["blind-noisy", "coin"])
def test_luck_in_the_search_earns_no_verdict(subject, reader):
    run = BENCHMARK["measure"](subject, reader, 0)
    assert run["waves"] > 3
    assert not run["a false verdict"]


def test_a_section_that_only_prevents_harm_is_named_and_kept(subject):
    def reply(task, has):
        return {"score": float(has(3)), "harmful": task < 8 and not has(20)}

    found, _, _ = study(subject, reply)
    guard = found.items[20]
    (harm,) = guard.other_measures
    assert (guard.direction, guard.kept, guard.rung) == (None, True, "restoration")
    assert (harm.measure, harm.confirmation.verdict) == ("harm", "helped")
    assert harm.confirmation.difference == -1
    assert [item.id for item in found.items if item.kept] == ["s3", "s20"]


def test_a_section_that_helps_a_check_on_one_task_stays_though_it_harms_the_score(subject):
    def reply(task, has):
        polite = task != 23 or has(20)
        return {"score": float(task > 9 or not has(20)), "check:polite": float(polite)}

    design = subject.plan.design.model_copy(update={"checks": (Check(name="polite", grader="f1"),)})
    checked = Subject(subject.plan.model_copy(update={"design": design}), "notes", "r")
    found, items, _ = study(checked, reply)
    assert verdicts(items) == {"s20": "harmed"}
    assert [(it.measure, it.helps) for it in items["s20"].other_measures] == [
        ("check:polite", ("23",))
    ]
    assert [item.id for item in found.items if item.kept] == ["s20"]


def test_graded_scores_that_wobble_are_traced_to_their_sections(subject):
    rng = random.Random(0)

    def score(task, has):
        return 0.4 + 0.4 * (task < 12 and has(4)) - 0.3 * (task > 7 and has(30)) + rng.random() / 10

    _, items, _ = study(subject, score)
    assert verdicts(items) == {"s4": "helped", "s30": "harmed"}
    assert items["s30"].confirmation.difference == pytest.approx(-0.3, abs=0.05)


def test_three_sections_that_each_suffice_are_all_found(subject):
    _, items, _ = study(subject, lambda task, has: task > 11 or has(5) or has(17) or has(30))
    assert verdicts(items) == {"s5": "helped", "s17": "helped", "s30": "helped"}


def test_a_file_too_short_for_new_bytes_is_tested_on_all_tasks(tmp_path):
    short = BENCHMARK["subject_in"](tmp_path, sections=2)
    _, items, _ = study(short, lambda task, has: task > 11 or has(1))
    test = items["s1"].confirmation
    assert (test.verdict, test.difference, test.tasks) == ("helped", 0.5, 24)


def test_two_sections_that_each_suffice_are_both_found_and_both_kept(subject):
    found, items, _ = study(subject, lambda task, has: task > 9 or has(5) or has(33))
    assert verdicts(items) == {"s5": "helped", "s33": "helped"}
    assert (items["s5"].stand_ins, items["s33"].stand_ins) == (("s33",), ("s5",))
    assert [item.id for item in found.items if item.kept] == ["s5", "s33"]


def test_two_sections_that_only_work_together_are_both_found(subject):
    found, items, _ = study(subject, lambda task, has: task > 9 or (has(5) and has(33)))
    assert verdicts(items) == {"s5": "helped", "s33": "helped"}
    assert (items["s5"].needs, items["s33"].needs) == (("s33",), ("s5",))
    assert {item.rung for item in items.values()} == {"restoration"}
    assert found.proposal.comparison.degraded == 0


def test_two_sections_that_only_harm_together_are_both_found(subject):
    found, items, _ = study(subject, lambda task, has: task > 9 or not (has(0) and has(39)))
    assert verdicts(items) == {"s0": "harmed", "s39": "harmed"}
    assert found.proposal.comparison.verdict == "helped"


def test_a_section_that_matters_to_few_tasks_is_kept_without_a_verdict_or_a_causal_rung(subject):
    _, items, _ = study(subject, lambda task, has: has(7) if task < 2 else has(30))
    assert verdicts(items) == {"s7": None, "s30": "helped"}
    assert (items["s7"].helps, items["s7"].kept, items["s7"].rung) == (("0", "1"), True, "present")


def test_an_exception_stays_when_only_a_kept_rule_makes_it_matter(subject):
    def passes(task, has):
        return has(3) if task < 10 else task < 22 or not has(3) or has(35)

    found, items, _ = study(subject, passes)
    assert items["s35"].helps == ("22", "23")
    assert items["s35"].kept
    assert found.proposal.comparison.degraded == 0


def test_what_the_search_saw_counts_for_nothing_if_fresh_calls_do_not_bear_it_out(subject):
    waves = BENCHMARK["Waves"](lambda task, text: "# s9\n" in text)

    def run(plan, fresh):
        if fresh:
            waves.read = lambda task, text: task % 2
        return waves.run(plan, fresh)

    (item,) = (item for item in ablate(subject, run).items if item.direction)
    assert (len(item.helps), item.rung) == (24, "present")
    assert item.confirmation.verdict == "inconclusive"


def test_a_cut_off_reply_does_not_count_for_a_suspect(subject):
    waves = BENCHMARK["Waves"](lambda task, text: "# s9\n" in text)

    def run(plan, fresh):
        if fresh:
            waves.read = lambda task, text: "# s9\n" in text or {"score": None, "status": "cut_off"}
        return waves.run(plan, fresh)

    assert ablate(subject, run).items[9].confirmation.verdict == "inconclusive"


def test_confirming_calls_carry_bytes_that_the_search_never_sent(subject):
    _, items, waves = study(subject, lambda task, has: has(1) if task < 10 else not has(33))
    assert verdicts(items) == {"s1": "helped", "s33": "harmed"}
    sent, confirming = set(), 0
    for plan in waves.plans:
        calls = {call for each in plan.conditions.values() for call in each.bundles.items()}
        if "confirm" in plan.settings.name:
            confirming += len(calls)
            assert not calls & sent
        sent |= calls
    assert confirming >= 40


def test_a_judge_that_is_not_trusted_is_refused(subject):
    design = subject.plan.design.model_copy(update={"judged": True})
    with pytest.raises(InputError, match="trusted"):
        Subject(subject.plan.model_copy(update={"design": design}), "notes", "r")


def test_every_wave_decodes_with_its_own_seed(subject):
    _, _, waves = study(subject, lambda task, has: has(1))
    seeds = [plan.readers["r"].options["seed"] for plan in waves.plans]
    assert len(set(seeds)) == len(seeds) > 3


def test_a_cause_too_wide_to_find_is_said_to_be_unexplained_and_nothing_is_dropped(subject):
    found, _, _ = study(subject, lambda task, has: all(has(n) for n in range(0, 40, 2)))
    assert (len(found.unexplained), found.proposal) == (24, None)


def test_a_proposal_that_drops_such_a_cause_is_seen_to_harm(subject):
    found, _, _ = study(
        subject, lambda task, has: has(1) if task < 12 else all(map(has, range(40)))
    )
    assert len(found.unexplained) == 12
    assert found.proposal.harms
