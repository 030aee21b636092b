"""The simple strategies. They see only default forms, and ignore dependencies and groups."""

from collections.abc import Iterable, Sequence

from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.selection import Selection, does_not_fit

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
