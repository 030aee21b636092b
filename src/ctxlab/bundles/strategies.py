"""Build one bundle from a pool, by any strategy on the ladder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ctxlab.bundles import rivals
from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.compiler import compiler, oracle
from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.selection import Refusal, Selection
from ctxlab.errors import InputError, suggest

Strategy = Callable[[CountedPool, Sequence[float], int], Selection | Refusal]

STRATEGIES: dict[str, Strategy] = {
    "dump": rivals.dump,
    "top_k": rivals.top_k,
    "weighted": rivals.weighted,
    "gated": rivals.gated,
    "compiler": compiler,
    "oracle": oracle,
}


@dataclass(frozen=True, slots=True)
class Fate:
    id: str
    included: bool
    why: str
    tokens: int
    """With the item's overhead."""
    relevance: float


@dataclass(frozen=True)
class Built:
    bundle: Bundle
    tokens: int
    trace: tuple[Fate, ...]
    """Every item of the pool, in id order."""

    @property
    def ids(self) -> list[str]:
        return [part.id for part in self.bundle.parts]


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InputError(f'unknown strategy "{name}". {suggest(name, STRATEGIES)}')
    return STRATEGIES[name]


def build(
    pool: CountedPool, strategy: str, budget: int, task: str | None = None
) -> Built | Refusal:
    select, relevance, room = find_strategy(strategy), pool.relevance(task), budget
    while True:
        selection = select(pool, relevance, room)
        if isinstance(selection, Refusal):
            if room == budget:
                return selection
            note = f" (Joined, the items count for more, which left {room} of {budget} tokens.)"
            return replace(selection, detail=selection.detail + note)
        bundle = Bundle(parts=tuple(pool.lay_out(selection.chosen)), compiler=strategy)
        tokens = pool.cost(selection.chosen)
        # Tokens can merge or split where two items meet, so the whole is counted as well.
        counted = selection.chosen and all(pool.items[n].tokens is None for n in selection.chosen)
        if not counted or pool.counter.count(bundle.render) <= budget:
            return Built(bundle, tokens, _trace(pool, selection, relevance))
        room = tokens - 1


def _trace(pool: CountedPool, selection: Selection, relevance: Sequence[float]) -> tuple[Fate, ...]:
    whys = {**selection.left_out, **selection.chosen}
    return tuple(
        Fate(item.id, n in selection.chosen, whys[n], pool.costs[n], relevance[n])
        for n, item in enumerate(pool.items)
    )
