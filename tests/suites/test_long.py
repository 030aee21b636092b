import json

from ctxlab.experiment.file import load_experiment
from ctxlab.experiment.freeze import freeze
from ctxlab.suites.long import INSTRUCTIONS, generate


def test_it_is_seeded_and_counts_units():
    tasks = generate(40, 1).tasks
    assert tasks == generate(40, 1).tasks != generate(40, 2).tasks
    assert len({task.unit for task in tasks}) == 40


def test_only_the_rule_gives_either_answer_away():
    for task in generate(200, 0).tasks:
        columns, rule = task.columns, task.columns["rule"]
        assert rule in columns["rules"] and rule in json.loads(columns["pieces"])
        for answer in (task.expected, task.harmful):
            value = answer.removeprefix("value=")
            assert value in rule
            assert value not in INSTRUCTIONS + task.prompt + columns["chores"]


def test_twins_differ_in_the_rule_alone_and_each_reverses_the_other():
    twins = [task for task in generate(24, 0).tasks if task.family]
    assert len(twins) == 12
    for a, b in zip(twins[::2], twins[1::2], strict=True):
        assert (a.family, a.prompt, a.columns["chores"]) == (
            b.family,
            b.prompt,
            b.columns["chores"],
        )
        assert (a.expected, a.harmful) == (b.harmful, b.expected)
        swapped = a.columns["rules"].replace(a.columns["rule"], b.columns["rule"])
        assert swapped == b.columns["rules"]


def test_its_own_conditions_fit_a_small_window(tmp_path):
    (path := tmp_path / "e.yaml").write_text("tasks: {suite: long}\nreaders: {r: 'ollama:m'}")
    plan = freeze(load_experiment(path))
    assert {"padded-1024-50", "pieces", "reloaded"} <= plan.conditions.keys()
    assert plan.readers["r"].options["num_ctx"] <= 8192
