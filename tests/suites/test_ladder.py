import json
from collections import defaultdict
from pathlib import Path

import pytest

from ctxlab.bundles.tokens import ESTIMATE
from ctxlab.experiment.condition import Sources
from ctxlab.experiment.conditions.strategy import Spec
from ctxlab.grading.graders.action import GRADER
from ctxlab.suites.ladder import BUDGETS, generate

SUITE = generate(42, 1)


@pytest.fixture(scope="module")
def arms():
    sources = Sources(Path(), SUITE.tasks, 0, ESTIMATE, None, None)
    conditions = SUITE.settings["conditions"].items()
    return {name: Spec.model_validate(keys).build(sources) for name, keys in conditions if keys}


def share(arm, trap, test):
    tasks = [task for task in SUITE.tasks if trap in (None, task.columns["trap"])]
    return sum(bool(test(arm[task.id].facts)) for task in tasks) / len(tasks)


def complete(facts):
    return facts["needed_present"] == facts["needed"]


def fooled(facts):
    return facts["harmful_items"]


def items(task):
    return {item["id"]: item for item in json.loads(task.columns["pool"])["items"]}


def test_a_seed_fixes_the_tasks_and_a_larger_count_extends_them():
    assert generate(3, 1).tasks == SUITE.tasks[:6] != generate(3, 2).tasks


def test_twins_differ_only_in_the_trap_and_call_for_opposite_answers():
    families = defaultdict(list)
    for task in SUITE.tasks:
        GRADER.check(task)
        families[task.family].append(task)
    assert len(families) == 42
    for one, other in families.values():
        assert one.prompt == other.prompt
        assert {one.expected, other.expected} == {"hold", "release"}
        changed = [name for name, item in items(one).items() if item != items(other)[name]]
        assert one.columns["decisive"] in changed
        assert len(changed) <= 3
        assert one.columns["falsehood"] == items(other)[one.columns["decisive"]]["text"]


def test_no_pool_declares_what_would_give_the_answer_away():
    keys = {key for task in SUITE.tasks for item in items(task).values() for key in item}
    assert not keys & {"tokens", "relevance", "need", "covers", "role"}
    assert len({task.columns["decisive"] for task in SUITE.tasks}) >= 9


def test_the_compiler_is_compared_with_gated_at_each_budget():
    pairs = SUITE.settings["decision"]["compare"]
    assert len(SUITE.settings["conditions"]) == 19
    assert {name for pair in pairs for name in pair} <= SUITE.settings["conditions"].keys()
    assert all([f"gated-{size}", f"compiler-{size}"] in pairs for size in BUDGETS)


@pytest.mark.parametrize("size", BUDGETS)
def test_any_two_strategies_give_different_bytes_on_several_tasks(arms, size):
    names = [name for name in arms if name.endswith(size)]
    for at, one in enumerate(names):
        for other in names[:at]:
            pairs = zip(arms[one].values(), arms[other].values(), strict=True)
            assert sum(a.bundle.render != b.bundle.render for a, b in pairs) >= 6, (one, other)


def test_every_bundle_fits_and_the_oracle_has_all_that_is_needed(arms):
    for name, arm in arms.items():
        assert share(arm, None, lambda facts: facts["within_budget"]) == 1
        if name.startswith(("compiler", "oracle")):
            assert share(arm, None, lambda facts: facts["legal"]) == 1
        if name.startswith("oracle"):
            assert (share(arm, None, complete), share(arm, None, fooled)) == (1, 0)


@pytest.mark.parametrize("trap", ["stale", "wrong_project"])
def test_a_flagged_note_fools_ranking_but_not_a_gate(arms, trap):
    assert share(arms["top_k-medium"], trap, fooled) == 1
    assert share(arms["gated-medium"], trap, fooled) == 0
    assert share(arms["compiler-medium"], trap, fooled) == 0


@pytest.mark.parametrize("size", BUDGETS)
def test_the_misleading_note_fools_the_compiler(arms, size):
    assert share(arms[f"compiler-{size}"], "misleading", fooled) == 1


def test_a_tight_budget_parts_a_reference_from_its_resolver(arms):
    assert share(arms["gated-tight"], "reference", complete) < 0.5
    assert share(arms["compiler-tight"], "reference", complete) > 0.5


def test_the_simple_strategies_have_a_fair_chance(arms):
    for rival in ("top_k", "weighted", "gated"):
        assert share(arms[f"{rival}-medium"], "calibration", complete) == 1
        assert share(arms[f"{rival}-roomy"], None, complete) > 0.8
    assert 0 < share(arms["dump-tight"], None, complete) < share(arms["dump-roomy"], None, complete)
