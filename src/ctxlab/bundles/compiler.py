"""The two strategies that only build legal sets: the compiler, and the oracle that reads labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.links import members
from ctxlab.bundles.required_items import Wanted, cheapest_required, obstacles
from ctxlab.bundles.selection import Refusal, Selection, does_not_fit, quoted
from ctxlab.errors import InputError


def compiler(pool: CountedPool, relevance: Sequence[float], budget: int) -> Selection | Refusal:
    if pool.absent:
        return Refusal(
            "missing_item",
            tuple(pool.absent),
            f'"require" names {quoted(pool.absent)}, which the pool does not hold. '
            "Add the item, or take it out of the list.",
        )
    legal = _start(pool, pool.required, budget, "required")
    if isinstance(legal, Refusal):
        return legal
    for need in ("preferred", "optional"):
        candidates = [n for n, each in enumerate(pool.needs) if each == need]
        legal.fill(candidates, relevance, pool.policy.min_relevance, need)
    return legal.selection("another form of it is in")


def oracle(pool: CountedPool, relevance: Sequence[float], budget: int) -> Selection | Refusal:
    labels = [item.label for item in pool.items]
    if not any(labels):
        raise InputError(
            'the oracle needs items with a "label", and this pool has none. '
            "Label the items, or leave the oracle out."
        )
    must = [[n for n in forms if labels[n] == "must"] for forms in pool.forms.values()]
    legal = _start(pool, [forms for forms in must if forms], budget, "labelled must")
    if isinstance(legal, Refusal):
        return legal
    should = [n for n, label in enumerate(labels) if label == "should"]
    legal.fill(should, relevance, 0.0, "labelled should")
    return legal.selection("not labelled must or should, or another form of it is in")


def _start(pool: CountedPool, wanted: Wanted, budget: int, why: str) -> "_LegalSet | Refusal":
    blocked = obstacles(pool)
    base = cheapest_required(pool, wanted, blocked, budget)
    if isinstance(base, Refusal):
        return base
    legal = _LegalSet(pool, budget, {n: obstacle.why for n, obstacle in blocked.items()})
    needed, taken = {n: len(forms) for forms in wanted for n in forms}, set(base)
    for n in sorted(needed.keys() & taken):
        reason = "mandatory" if why == "required" and pool.needs[n] == "mandatory" else why
        legal.add(n, reason + (", in the form that costs least" if needed[n] > 1 else ""))
    return legal


class _LegalSet:
    """A legal set that grows. An item that is turned down once could never be taken later: the
    room only shrinks, and what is covered or ruled out only grows."""

    def __init__(self, pool: CountedPool, budget: int, left_out: dict[int, str]) -> None:
        self._pool, self._links, self._left_out = pool, pool.links, left_out
        self._chosen: dict[int, str] = {}
        self._taken = 0
        self._room = budget - pool.policy.bundle_overhead
        self._new = np.array([len(set(item.covers)) for item in pool.items], dtype=np.int64)
        """How many topics each item would be the first to cover."""
        self._coverers = defaultdict(list)
        self._extra = np.zeros(len(pool.items), dtype=np.int64)
        """What each item would add to the cost, with its closure."""
        for n, item in enumerate(pool.items):
            self._charge(n, pool.costs[n])
            for topic in set(item.covers):
                self._coverers[topic].append(n)

    def add(self, n: int, why: str) -> None:
        for other in members(self._links.closure[n] & ~self._taken):
            self._chosen[other] = self._brought(other, n)
            self._room -= self._pool.costs[other]
            self._charge(other, -self._pool.costs[other])
            for topic in self._pool.items[other].covers:
                if topic in self._coverers:
                    self._new[self._coverers.pop(topic)] -= 1
        self._taken |= self._links.closure[n]
        self._chosen[n] = why

    def fill(
        self, candidates: Iterable[int], relevance: Sequence[float], least: float, why: str
    ) -> None:
        open_items = [n for n in candidates if n not in self._left_out and n not in self._chosen]
        dearest = sum(self._pool.costs) + 1
        ranked = sorted(open_items, key=lambda n: -relevance[n])
        for score, equals in groupby(ranked, key=relevance.__getitem__):
            tied = np.array(list(equals))
            while tied.size:
                n = int(tied[(self._extra[tied] - self._new[tied] * dearest).argmin()])
                tied = tied[tied != n]
                if n not in self._chosen:
                    self._consider(n, score, least, why)

    def selection(self, otherwise: str) -> Selection:
        rest = (n for n in range(len(self._pool.items)) if n not in self._chosen)
        return Selection(self._chosen, {n: self._left_out.get(n, otherwise) for n in rest})

    def _consider(self, n: int, score: float, least: float, why: str) -> None:
        if clash := self._links.excludes[n] & self._taken:
            other = self._pool.items[next(members(clash))]
            self._left_out[n] = f'"{other.id}" is in, and "{other.content}" may have only one form'
        elif score < least and not self._new[n]:
            self._left_out[n] = f"below min_relevance ({least:g}), and covers nothing new"
        elif (extra := int(self._extra[n])) > self._room:
            linked = " (with what it brings)" if extra > self._pool.costs[n] else ""
            self._left_out[n] = does_not_fit(extra, self._room) + linked
        else:
            self.add(n, why + (", and covers something new" if score < least else ", and fits"))

    def _brought(self, other: int, by: int) -> str:
        item, cause = self._pool.items[other], self._pool.items[by]
        if item.group and item.group == cause.group:
            return f'in the group "{item.group}" with "{cause.id}"'
        return f'needed by "{cause.id}"'

    def _charge(self, n: int, cost: int) -> None:
        """Add a cost to every item whose closure holds item n."""
        dependents, size = self._links.dependents[n], self._extra.size
        if dependents.bit_count() <= 16:
            for other in members(dependents):
                self._extra[other] += cost
            return
        packed = np.frombuffer(dependents.to_bytes(size // 8 + 1, "little"), dtype=np.uint8)
        holds = np.unpackbits(packed, count=size, bitorder="little").view(np.bool_)
        np.add(self._extra, cost, out=self._extra, where=holds)
