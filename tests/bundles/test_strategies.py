import random

import pytest

from ctxlab.bundles import set_cover
from ctxlab.bundles.construction import Construction, construction
from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.pool import Pool
from ctxlab.bundles.relevance import Index
from ctxlab.bundles.strategies import STRATEGIES, build
from ctxlab.bundles.tokens import ESTIMATE, TokenCounter
from ctxlab.errors import InputError


def item(name, tokens=10, relevance=0.5, **fields):
    return {"id": name, "text": name, "tokens": tokens, "relevance": relevance, **fields}


def pool(*items, counter=ESTIMATE, **fields):
    return CountedPool(Pool.model_validate({"items": items, **fields}), counter)


ITEMS = (
    item("a", 10, 0.2, label="distractor"),
    item("b", 30, 0.6, group="g", label="should"),
    item("c", 10, 0.1, group="g", label="must"),
    item("d", 10, 1.0, stale=True, label="harmful"),
    item("e", 5, 0.3, need="preferred", role="instruction"),
    item("f", 1, 0.95, form_of="b", form="anchor"),
)


@pytest.mark.parametrize(
    ("strategy", "ids"),
    [
        ("dump", "ab"),
        ("top_k", "ebd"),
        ("weighted", "eacd"),
        ("gated", "eab"),
        ("compiler", "eaf"),
        ("oracle", "bc"),
    ],
)
def test_each_strategy_follows_its_rule(strategy, ids):
    built = build(pool(*ITEMS), strategy, 45)
    assert "".join(built.ids) == ids
    assert built.bundle.render == "".join(f"{name}\n\n" for name in ids)
    assert {item.id for item in built.trace if item.included} == set(ids)
    assert all(item.why for item in built.trace)


@pytest.mark.parametrize("strategy", sorted(STRATEGIES.keys() - {"oracle"}))
def test_only_the_oracle_reads_labels(strategy):
    unlabelled = pool(*({**each, "label": None} for each in ITEMS))
    assert build(unlabelled, strategy, 45) == build(pool(*ITEMS), strategy, 45)


def test_the_oracle_will_not_pass_an_unlabelled_pool_off_as_empty():
    with pytest.raises(InputError, match="label"):
        build(pool(item("a")), "oracle", 45)


def test_construction_counts_what_was_let_in_and_left_out():
    assert construction(pool(*ITEMS), "abd", 45) == Construction(False, False, 1, 0, 1, 1)
    assert construction(pool(*ITEMS), "bc", 45) == Construction(True, True, 1, 1, 0, 0)


@pytest.mark.parametrize(
    ("reason", "blocking", "items"),
    [
        ("missing_item", "a", [item("b")]),
        ("no_legal_form", "a", [item("a", form="anchor", min_form="compact")]),
        ("ineligible", "a", [item("a", trusted=False)]),
        ("ineligible", "a", [item("a", scope="there")]),
        ("blocked_dependency", "ab", [item("a", depends_on="b")]),
        ("blocked_dependency", "ab", [item("a", depends_on="b"), item("b", stale=True)]),
        ("broken_group", "ab", [item("a", group="g"), item("b", group="g", stale=True)]),
        ("over_budget", "ab", [item("a", depends_on="b"), item("b", 11)]),
    ],
)
def test_a_refusal_names_its_reason_and_what_blocks(reason, blocking, items):
    refusal = build(pool(*items, require=["a"], scope="here"), "compiler", 20)
    assert (refusal.reason, refusal.blocking) == (reason, tuple(blocking))


def test_the_trace_says_why():
    items = [item("a", need="mandatory", depends_on="b"), item("b"), item("c", 99)]
    items += [item("d", relevance=0), item("e", depends_on="f"), item("f", stale=True)]
    assert [item.why for item in build(pool(*items), "compiler", 50).trace] == [
        "mandatory",
        'needed by "a"',
        "does not fit: needs 99 tokens, 30 left",
        "below min_relevance (0.1), and covers nothing new",
        'depends on "f", which is stale',
        "stale",
    ]


def test_a_search_that_gives_up_does_not_blame_the_budget(monkeypatch):
    monkeypatch.setattr(set_cover, "WORK_LIMIT", 20_000)
    rng = random.Random(0)
    items = [item(f"r{n}", 100) for n in range(40)] + [
        item(f"c{c}-{r}", 5, form_of=f"c{c}", need="required", depends_on=f"r{r}")
        for c in range(100)
        for r in rng.sample(range(40), 3)
    ]
    refusal = build(pool(*items), "compiler", 100_000)
    assert refusal.reason == "search_limit"
    assert "budget" not in str(refusal)
    assert "at least" in build(pool(*items), "compiler", 499).detail


def test_a_long_chain_is_charged_once_and_taken_from_its_cheap_end():
    chain = [item(f"i{n:04}", 1, depends_on=[f"i{n + 1:04}"] * (n < 1499)) for n in range(1500)]
    built = build(pool(*chain), "compiler", 1000)
    assert (built.ids[0], len(built.ids), built.tokens) == ("i0500", 1000, 1000)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_joined_text_fits_even_when_it_counts_for_more_than_its_parts(strategy):
    counter = TokenCounter("odd", lambda text: len(text) + 5 * text.count("\nb"))
    items = [item(name, None, label="should") for name in "abc"]
    built = build(pool(*items, counter=counter), strategy, 10)
    assert 0 < counter.count(built.bundle.render) <= 10


@pytest.mark.parametrize(
    ("texts", "task", "scores"),
    [
        (["deploy on friday"], "Deploy?", [1]),
        (["deploy on friday", "lunch menu"], "deploy", [1, 0]),
        (["部署在周五", "午餐"], "何时部署", [1, 0]),
        (["lunch", "menu"], "deploy", [0, 0]),
        (["!", "?"], "deploy", [0, 0]),
    ],
)
def test_bm25_works_on_tiny_pools(texts, task, scores):
    assert Index(texts).scores(task) == scores


def test_a_declared_relevance_stands_and_a_missing_one_is_scored():
    items = pool(item("deploy", relevance=None), item("lunch", relevance=None), item("x", 1, 0.4))
    assert items.relevance("deploy x") == [1, 0, 0.4]
