import json

import pytest
from pydantic import ValidationError

from ctxlab.bundles.tokens import TokenCounter, estimate
from ctxlab.core.task import Task
from ctxlab.errors import InputError
from ctxlab.experiment.condition import Sources
from ctxlab.experiment.conditions.strategy import Spec

POOL = {"items": [{"id": "a", "text": "Apples are red."}, {"id": "b", "text": "Limes go green."}]}


def build(folder, tasks, count=estimate, **keys):
    (folder / "pool.json").write_text(json.dumps(POOL))
    sources = Sources(folder, tuple(tasks), 0, TokenCounter("test", count), None, None)
    specs = Spec.model_validate(keys).expand("p")
    return {name: spec.build(sources) for name, spec in specs.items()}


@pytest.mark.parametrize(
    ("strategy", "budget", "names"),
    [
        ("compiler", "600", ["p"]),
        ("compiler", {"column": "size"}, ["p"]),
        ("compiler", ["150", "300"], ["p-150", "p-300"]),
        (["gated", "compiler"], {"tight": "150"}, ["p-gated-tight", "p-compiler-tight"]),
        (
            "ladder",
            9,
            [f"p-{s}" for s in ("dump", "top_k", "weighted", "gated", "compiler", "oracle")],
        ),
    ],
)
def test_several_strategies_or_budgets_are_a_condition_each(strategy, budget, names):
    spec = Spec.model_validate({"strategy": strategy, "pool": "pool.json", "budget": budget})
    assert list(spec.expand("p")) == names


def test_a_shared_pool_is_counted_once_and_scored_for_each_task(tmp_path):
    counted = []

    def count(text):
        counted.append(text)
        return estimate(text)

    tasks = [Task(id="1", prompt="apples?"), Task(id="2", prompt="limes?")]
    built = build(tmp_path, tasks, count, strategy="top_k", pool="pool.json", budget=[6, 7])
    assert [each.facts["items"] for each in built["p-6"].values()] == [["a"], ["b"]]
    assert built["p-6"]["1"].facts["legal"] is True
    assert counted.count("Apples are red.\n\nA") == 1


def test_each_task_may_bring_its_pool_and_budget_and_a_refusal_has_no_bundle(tmp_path):
    inline = json.dumps({**POOL, "require": ["a"]})
    tasks = [
        Task(id="1", prompt="limes?", columns={"pool": "pool.json", "size": "50"}),
        Task(id="2", prompt="limes?", columns={"pool": inline, "size": "2"}),
    ]
    keys = {"strategy": "compiler", "pool": {"column": "pool"}, "budget": {"column": "size"}}
    fits, refused = build(tmp_path, tasks, **keys)["p"].values()
    assert fits.bundle.render == "Limes go green.\n\n"
    assert refused.bundle is None
    assert refused.refusal.startswith("over_budget: ")
    assert refused.facts["blocking"] == ["a"]


@pytest.mark.parametrize(
    ("pool", "size"), [("", "9"), ("{oops", "9"), ("[]", "9"), ("pool.json", "big")]
)
def test_a_bad_cell_names_its_task(tmp_path, pool, size):
    tasks = [Task(id="t7", prompt="?", columns={"pool": pool, "size": size})]
    with pytest.raises(InputError, match='task "t7"'):
        build(tmp_path, tasks, strategy="dump", pool={"column": "pool"}, budget={"column": "size"})


@pytest.mark.parametrize("budget", ["0", "many", [], {}, {"tight": "-1"}])
def test_a_bad_budget_says_what_a_budget_is(budget):
    with pytest.raises(ValidationError, match="whole number of tokens"):
        Spec.model_validate({"strategy": "dump", "pool": "p.yaml", "budget": budget})
