"""How long the compiler takes on pools of 10,000 items, and on pools that are hard on purpose.

Run: python benchmarks/compiler.py
"""

import random
import time
from collections.abc import Callable
from typing import Any

from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.pool import Pool
from ctxlab.bundles.selection import Refusal
from ctxlab.bundles.strategies import build

SIZE = 10_000
Items = list[dict[str, Any]]


def item(n: int, rng: random.Random, **fields: Any) -> dict[str, Any]:
    text = " ".join(f"word{rng.randrange(2000)}" for _ in range(20))
    return {"id": f"i{n:05}", "text": text, **fields}


def mixed(rng: random.Random) -> Items:
    return [
        item(
            n,
            rng,
            tokens=rng.randint(5, 80),
            relevance=rng.random(),
            need="required" if n % 50 == 0 else rng.choice(["preferred", "optional"]),
            covers=[f"t{rng.randrange(500)}"],
            depends_on=[f"i{rng.randrange(SIZE):05}"] * (rng.random() < 0.3),
            group=f"g{n // 3}" if n % 30 < 3 else None,
        )
        for n in range(SIZE)
    ]


def unscored(rng: random.Random) -> Items:
    return [item(n, rng) for n in range(SIZE)]


def tied(rng: random.Random) -> Items:
    return [item(n, rng, tokens=20, relevance=0.5) for n in range(SIZE)]


def chain(rng: random.Random) -> Items:
    return [
        item(n, rng, tokens=20, relevance=0.5, depends_on=[f"i{n - 1:05}"] * (n > 0))
        for n in range(SIZE)
    ]


def forms(rng: random.Random, contents: int = SIZE // 2, resolvers: int = 1) -> Items:
    """Required contents, each in full or as a reference to any of a few shared resolvers."""
    items = [item(n, rng, tokens=rng.randint(90, 110), relevance=0) for n in range(resolvers)]
    for content in range(contents):
        common = {"form_of": f"c{content}", "need": "required", "relevance": 0.5}
        items.append(item(len(items), rng, tokens=70, **common))
        for resolver in rng.sample(range(resolvers), min(3, resolvers)):
            items.append(item(len(items), rng, tokens=5, depends_on=[f"i{resolver:05}"], **common))
    return items


POOLS: dict[str, Callable[[random.Random], Items]] = {
    "mixed needs, groups and dependencies": mixed,
    "no counts or relevance (estimate, BM25)": unscored,
    "all equally relevant": tied,
    "one chain of dependencies": chain,
    "required forms that share a resolver": forms,
    "set cover: 40 contents, 20 resolvers": lambda rng: forms(rng, 40, 20),
    "set cover: 300 contents, 100 resolvers": lambda rng: forms(rng, 300, 100),
    "set cover: 2,400 contents, 400 resolvers": lambda rng: forms(rng, 2400, 400),
}

if __name__ == "__main__":
    for name, make in POOLS.items():
        items = make(random.Random(0))
        start = time.process_time()
        pool = CountedPool(Pool.model_validate({"items": items}))
        built = build(pool, "compiler", 150_000, "word1 word2 word3 word4")
        seconds = time.process_time() - start
        result = built.reason if isinstance(built, Refusal) else f"{len(built.ids):,} items in"
        print(f"{name:42} {len(items):6,} items  {seconds:5.2f} s of CPU  {result}")
