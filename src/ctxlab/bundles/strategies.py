"""Builds one bundle from a pool, by a named strategy.

The four simple strategies here see only default forms, and ignore dependencies and groups.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ctxlab.bundles.bundle import Bundle
from ctxlab.bundles.compiler import compiler, oracle
from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.selection import Refusal, Selection, does_not_fit
from ctxlab.errors import InputError, suggest

Strategy = Callable[[CountedPool, Sequence[float], int], Selection | Refusal]

_NEED_WEIGHTS = {"mandatory": 4, "required": 3, "preferred": 2, "optional": 1}


def dump(pool: CountedPool, relevance: Sequence[float], budget: int) -> Selection:
    return _pack(pool, _defaults(pool), budget, "id", stop=True)


def top_k(pool: CountedPool, relevance: Sequence[float], budget: int) -> Selection:
    return _pack(pool, _best_first(_defaults(pool), relevance), budget, "relevance")


def weighted(pool: CountedPool, relevance: Sequence[float], budget: int) -> Selection:
    tokens = [cost - pool.policy.item_overhead for cost in pool.costs]
    scores = [
        round(score + 0.5 * _NEED_WEIGHTS[need] - size / max(budget, 1), 9)
        for score, need, size in zip(relevance, pool.needs, tokens, strict=True)
    ]
    return _pack(pool, _best_first(_defaults(pool), scores), budget, "weighted score")


def gated(pool: CountedPool, relevance: Sequence[float], budget: int) -> Selection:
    faults = {n: fault for n, fault in enumerate(pool.faults) if fault}
    eligible = (n for n in _defaults(pool) if n not in faults)
    packed = _pack(pool, _best_first(eligible, relevance), budget, "relevance")
    return Selection(packed.chosen, {**packed.left_out, **faults})


def _defaults(pool: CountedPool) -> list[int]:
    return sorted(forms[0] for forms in pool.forms.values())


def _best_first(numbers: Iterable[int], scores: Sequence[float]) -> list[int]:
    return sorted(numbers, key=lambda n: (-scores[n], n))


def _pack(
    pool: CountedPool, order: Sequence[int], budget: int, by: str, *, stop: bool = False
) -> Selection:
    chosen: dict[int, str] = {}
    left_out = dict.fromkeys(range(len(pool.items)), "not the default form")
    room, full = budget - pool.policy.bundle_overhead, False
    for rank, n in enumerate(order, start=1):
        if full:
            left_out[n] = "comes after the first item that did not fit"
        elif pool.costs[n] > room:
            left_out[n], full = does_not_fit(pool.costs[n], room), stop
        else:
            del left_out[n]
            chosen[n] = f"number {rank} by {by}, and fits"
            room -= pool.costs[n]
    return Selection(chosen, left_out)


STRATEGIES: dict[str, Strategy] = {
    "dump": dump,
    "top_k": top_k,
    "weighted": weighted,
    "gated": gated,
    "compiler": compiler,
    "oracle": oracle,
}


@dataclass(frozen=True, slots=True)
class ItemDecision:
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
    trace: tuple[ItemDecision, ...]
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
            whys = {**selection.left_out, **selection.chosen}
            trace = tuple(
                ItemDecision(item.id, n in selection.chosen, whys[n], pool.costs[n], relevance[n])
                for n, item in enumerate(pool.items)
            )
            return Built(bundle, tokens, trace)
        room = tokens - 1
