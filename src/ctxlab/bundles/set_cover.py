"""The cheapest set of items that meets every demand, found exactly.

Shared dependencies make this weighted set cover, so the search is branch and bound. It branches
on a shared item, in or out, because that soon leaves demands that can be solved apart.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

Option = frozenset[int]
"""A form with its closure, less what is already taken."""
Demand = tuple[Option, ...]
"""Any one option meets it. Of two that cost the same, the earlier wins."""
Demands = tuple[Demand, ...]
Found = tuple[int, Option]

WORK_LIMIT = 3_000_000
"""In items looked at and not in seconds, so that a pool ends the same way on every machine."""
_DEPTH_LIMIT = 200
_SCALE = 1024
_NOTHING: Option = frozenset()


class SearchLimitError(Exception):
    """The search stopped before it could tell which set is the cheapest."""


class Search:
    def __init__(self, costs: Sequence[int], forms: Sequence[Sequence[int]]) -> None:
        """`forms[n]` is every form of item n's content. A set may hold only one of them."""
        self._costs, self._forms = costs, forms
        self._work = 0
        self._solved: dict[Demands, Found] = {}

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > WORK_LIMIT:
            raise SearchLimitError

    def cheapest(self, demands: Demands) -> Option | None:
        """None when every way to meet the demands holds two forms of one content."""
        found = self._after(demands, _NOTHING, _NOTHING, math.inf, 0)
        return found[1] if found else None

    def floor(self, demands: Demands) -> int:
        """No solution costs less: each item's cost is split among the demands that could use it."""
        users = Counter(n for demand in demands for n in _NOTHING.union(*demand))
        share = {n: self._costs[n] * _SCALE // count for n, count in users.items()}
        total = sum(min(sum(share[n] for n in option) for option in demand) for demand in demands)
        return -(-total // _SCALE)

    def _after(
        self, demands: Demands, take: Option, ban: Option, under: float, depth: int
    ) -> Found | None:
        """The cheapest solution that costs less than `under`, given one decision."""
        settled = self._settle(demands, take, ban)
        if settled is None:
            return None
        taken, rest = settled
        parts = [(part, self.floor(part)) for part in self._apart(rest)]
        total = self._cost(taken) + sum(floor for _, floor in parts)
        for part, floor in parts:
            found = self._solve(part, under - total + floor, depth) if total < under else None
            if found is None:
                return None
            total += found[0] - floor
            taken |= found[1]
        return (total, frozenset(taken)) if total < under else None

    def _solve(self, demands: Demands, under: float, depth: int) -> Found | None:
        if len(demands) == 1:
            option = min(demands[0], key=self._cost)
            return self._cost(option), option
        if demands in self._solved:
            return self._solved[demands]
        if depth > _DEPTH_LIMIT:
            raise SearchLimitError
        pivot = frozenset([self._most_shared(demands)])
        # Out first: the pivot then wins only by being strictly cheaper, so only when it is used,
        # and the option that uses it brings its closure.
        without = self._after(demands, _NOTHING, pivot, under, depth + 1)
        best = self._after(demands, pivot, _NOTHING, without[0] if without else under, depth + 1)
        if found := best or without:
            self._solved[demands] = found
        return found

    def _settle(
        self, demands: Demands, take: Option, ban: Option
    ) -> tuple[set[int], Demands] | None:
        """Apply a decision and all that it forces. None when that leaves a demand no option."""
        taken: set[int] = set()
        while True:
            taken |= take
            ban |= {other for n in take for other in self._forms[n] if other != n}
            if not ban.isdisjoint(take):
                return None
            self.spend(sum(len(option) + 1 for demand in demands for option in demand))
            narrowed = [tuple(o - take for o in d if o.isdisjoint(ban)) for d in demands]
            if not all(narrowed):
                return None
            unmet = [demand for demand in narrowed if all(demand)]
            take = _NOTHING.union(*(demand[0] for demand in unmet if len(demand) == 1))
            demands = tuple(demand for demand in unmet if len(demand) > 1)
            if not take:
                return taken, demands

    def _apart(self, demands: Demands) -> Iterator[Demands]:
        """Sets of demands that touch no content in common."""
        touched = [self._contents(demand) for demand in demands]
        users = defaultdict(list)
        for at, contents in enumerate(touched):
            for content in contents:
                users[content].append(at)
        seen: set[int] = set()
        for start in range(len(demands)):
            if start in seen:
                continue
            seen.add(start)
            part = [start]
            for at in part:
                near = {other for content in touched[at] for other in users.pop(content, ())}
                part.extend(near - seen)
                seen |= near
            yield tuple(demands[at] for at in sorted(part))

    def _most_shared(self, demands: Demands) -> int:
        users = Counter(content for demand in demands for content in self._contents(demand))
        most = max(users.values())
        items = {n for demand in demands for option in demand for n in option}
        tied = sorted(n for n in items if users[self._forms[n][0]] == most)
        return tied[len(tied) // 2]  # the middle one tends to cut a chain in half

    def _contents(self, demand: Demand) -> set[int]:
        return {self._forms[n][0] for option in demand for n in option}

    def _cost(self, items: Option | set[int]) -> int:
        return sum(self._costs[n] for n in items)
