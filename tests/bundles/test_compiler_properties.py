"""The compiler against brute force, which is written from the rules and shares none of its code."""

import random
from collections import Counter
from itertools import combinations

import pytest

from ctxlab.bundles.construction import construction
from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.pool import Pool
from ctxlab.bundles.selection import Refusal
from ctxlab.bundles.strategies import STRATEGIES, build

FORMS = ["reference", "anchor", "compact", "full"]


def random_pool(rng):
    """Half are messy, and half are sound but share dependencies, where the search has work."""
    mess = rng.choice([0, 0.07])
    ids = [f"i{n}" for n in range(rng.randint(3, 9))]
    items = []
    for name in ids:
        is_form = rng.random() < 0.65
        items.append(
            {
                "id": name,
                "text": name,
                "tokens": rng.choice([0, 1, 5, 5, 10, 20, 40]),
                "form_of": rng.choice("ABC") if is_form else None,
                "form": rng.choice(FORMS),
                "need": rng.choice(["required", "mandatory"])
                if rng.random() < (0.45 if is_form else 0.1)
                else rng.choice(["preferred", "optional"]),
                "relevance": rng.choice([0.1, 0.5, 0.5, 0.9]),
                "covers": rng.sample("xyz", rng.choice([0, 0, 1, 2])),
                "depends_on": rng.sample(ids, rng.choice([0, 0, 1, 1, 2]))
                + ["ghost"] * (rng.random() < mess),
                "group": rng.choice("gh") if rng.random() < 0.2 else None,
                "min_form": "compact" if rng.random() < mess else None,
                "scope": "there" if rng.random() < mess else "here",
                "stale": rng.random() < mess,
                "trusted": rng.random() >= mess,
            }
        )
    policy = {"min_relevance": 0.3, "bundle_overhead": 3, "item_overhead": rng.choice([0, 4])}
    return Pool.model_validate({"scope": "here", "policy": policy, "items": items})


def contents(items):
    return {item.form_of or item.id for item in items}


def is_legal(pool, chosen):
    ids = {item.id for item in chosen}
    return len(contents(chosen)) == len(chosen) and all(
        item.scope == "here"
        and item.trusted
        and not item.stale
        and FORMS.index(item.form) >= FORMS.index(item.min_form or "reference")
        and ids >= set(item.depends_on)
        and all(other.id in ids for other in pool.items if item.group and other.group == item.group)
        for item in chosen
    )


def cost(pool, chosen):
    return 3 + sum(item.tokens + pool.policy.item_overhead for item in chosen)


def legal_sets(pool):
    sizes = range(len(pool.items) + 1)
    every = (frozenset(each) for size in sizes for each in combinations(pool.items, size))
    return [each for each in every if is_legal(pool, each)]


def fill(pool, legal, chosen, budget):
    """The greedy rule, word for word, looking at everything again at each step."""
    for need in ("preferred", "optional"):
        while True:
            covered = {topic for item in chosen for topic in item.covers}
            offers = []
            for item in (item for item in pool.items if item.need == need and item not in chosen):
                grown = min((s for s in legal if s >= chosen | {item}), key=len, default=None)
                new = len(set(item.covers) - covered)
                if grown and cost(pool, grown) <= budget and (item.relevance >= 0.3 or new):
                    offers.append((-item.relevance, -new, cost(pool, grown), item.id, grown))
            if not offers:
                break
            chosen = min(offers)[-1]
    return chosen


def test_the_compiler_agrees_with_brute_force():
    seen = Counter()
    for seed in range(1200):
        rng = random.Random(seed)
        pool = random_pool(rng)
        counted, legal = CountedPool(pool), legal_sets(pool)
        needed = contents(item for item in pool.items if item.need in ("mandatory", "required"))
        enough = [each for each in legal if contents(each) >= needed]
        if not enough:
            refusal = build(counted, "compiler", 1000)
            assert refusal.reason not in ("over_budget", "search_limit"), seed
            assert refusal.blocking, seed
            seen[refusal.reason] += 1
            continue
        least = min(cost(pool, each) for each in enough)
        assert build(counted, "compiler", least - 1).reason == "over_budget", seed
        for budget in (least, least + rng.randint(1, 60)):
            built = build(counted, "compiler", budget)
            assert not isinstance(built, Refusal), seed
            chosen = frozenset(item for item in pool.items if item.id in built.ids)
            assert chosen in enough, seed
            assert built.tokens == cost(pool, chosen) <= budget, seed
            starts = [each for each in enough if cost(pool, each) == least and each <= chosen]
            assert any(fill(pool, legal, start, budget) == chosen for start in starts), seed
        seen["built"] += 1
    assert seen["built"] > 500
    assert {"no_legal_form", "ineligible", "blocked_dependency", "broken_group"} < seen.keys()


@pytest.mark.parametrize("seed", range(40))
def test_shared_resolvers_are_chosen_at_least_cost(seed):
    rng = random.Random(seed)
    prices = {f"r{n}": rng.randint(5, 60) for n in range(8)}
    items = [{"id": r, "text": r, "tokens": price, "relevance": 0} for r, price in prices.items()]
    offers = [
        [(rng.randint(20, 50), [])]
        + [(rng.randint(1, 9), rng.sample(sorted(prices), rng.randint(1, 2))) for _ in range(2)]
        for _ in range(12)
    ]
    items += [
        {"id": f"c{c}-{f}", "text": "x", "form_of": f"c{c}", "need": "required"}
        | {"tokens": tokens, "depends_on": needs}
        for c, forms in enumerate(offers)
        for f, (tokens, needs) in enumerate(forms)
    ]
    least = min(
        sum(prices[r] for r in bought)
        + sum(min(t for t, needs in forms if set(needs) <= set(bought)) for forms in offers)
        for size in range(9)
        for bought in combinations(prices, size)
    )
    pool = CountedPool(Pool.model_validate({"items": items}))
    assert build(pool, "compiler", 10_000).tokens == least


def test_input_order_changes_nothing_and_legality_is_judged_rightly():
    judged = Counter()
    for seed in range(200):
        rng = random.Random(seed)
        pool = random_pool(rng)
        turned = [i.model_copy(update={"depends_on": i.depends_on[::-1]}) for i in pool.items]
        shuffled = pool.model_copy(update={"items": tuple(rng.sample(turned, len(turned)))})
        for strategy in STRATEGIES.keys() - {"oracle"}:
            built = build(CountedPool(pool), strategy, 60)
            assert built == build(CountedPool(shuffled), strategy, 60), seed
            if not isinstance(built, Refusal):
                legal = is_legal(pool, [item for item in pool.items if item.id in built.ids])
                assert construction(CountedPool(pool), built.ids, 60).legal == legal, seed
                judged[legal] += 1
    assert min(judged[True], judged[False]) > 100
