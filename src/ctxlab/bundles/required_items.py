"""The cheapest legal set with one form of everything that is needed, or why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from ctxlab.bundles.counted import CountedPool
from ctxlab.bundles.links import mask, members
from ctxlab.bundles.selection import Reason, Refusal, quoted
from ctxlab.bundles.set_cover import WORK_LIMIT, Demands, Search, SearchLimitError

Wanted = Sequence[Sequence[int]]
"""For each content that is needed, the forms that would do."""


@dataclass(frozen=True)
class Obstacle:
    """What keeps an item out of every legal set."""

    reason: Reason
    why: str
    culprit: str


def obstacles(pool: CountedPool) -> dict[int, Obstacle]:
    links = pool.links
    bad = mask(n for n, fault in enumerate(pool.faults) if fault or n in links.missing)
    return {
        n: _obstacle(pool, n, bad)
        for n, closure in enumerate(links.closure)
        if closure & (bad | links.excludes[n])
    }


def _obstacle(pool: CountedPool, n: int, bad: int) -> Obstacle:
    links, item = pool.links, pool.items[n]
    if fault := pool.faults[n]:
        return Obstacle("no_legal_form" if item.below_min_form else "ineligible", fault, item.id)
    direct = links.dependencies[n]
    clash = links.closure[n] & links.excludes[n]
    culprit = next(members(direct & bad or links.closure[n] & bad or clash))
    name, involved = pool.items[culprit].id, 1 << culprit
    if fault := pool.faults[culprit]:
        what = f'"{name}", which is {fault}'
    elif culprit in links.missing:
        name = links.missing[culprit][0]
        what = f'"{name}", which is not in the pool'
    else:
        content = pool.items[culprit].content
        involved = clash & mask(pool.forms[content])
        what = f'more than one form of "{content}"'
    if involved & direct == involved:
        return Obstacle("blocked_dependency", f"depends on {what}", name)
    return Obstacle("broken_group", f"tied by a group to {what}", name)


def cheapest_required(
    pool: CountedPool, wanted: Wanted, blocked: dict[int, Obstacle], budget: int
) -> list[int] | Refusal:
    open_forms = [[n for n in forms if n not in blocked] for forms in wanted]
    if stuck := [forms for forms, usable in zip(wanted, open_forms, strict=True) if not usable]:
        return _obstructed(pool, stuck, blocked)
    forced = excluded = 0
    for forms in open_forms:
        if len(forms) == 1:
            forced |= pool.links.closure[forms[0]]
            excluded |= pool.links.excludes[forms[0]]
    choices = [
        [pool.links.closure[n] & ~forced for n in forms if not pool.links.closure[n] & excluded]
        for forms in open_forms
    ]
    if forced & excluded or not all(choices):
        return _clashing(pool, open_forms)
    return _search(pool, open_forms, list(members(forced)), choices, budget)


def _search(
    pool: CountedPool, wanted: Wanted, forced: list[int], choices: list[list[int]], budget: int
) -> list[int] | Refusal:
    search = Search(pool.costs, [pool.forms[item.content] for item in pool.items])
    floor = pool.cost(forced)
    try:
        search.spend(sum(option.bit_count() for options in choices for option in options))
        demands: Demands = tuple(tuple(frozenset(members(o)) for o in each) for each in choices)
        floor += search.floor(demands)
        found = search.cheapest(demands)
    except SearchLimitError:
        if floor > budget:
            needed = pool.ids(n for forms in wanted for n in forms)
            return _over_budget(needed, f"at least {floor}", budget)
        return Refusal(
            "search_limit",
            pool.ids(n for forms in wanted if len(forms) > 1 for n in forms),
            f"the search for the cheapest forms reached its limit ({WORK_LIMIT:,} steps) with no "
            "answer. The pool may well fit, and more tokens will not help. Offer fewer forms of "
            "the needed items, or let fewer of them share dependencies.",
        )
    if found is None:
        return _clashing(pool, wanted)
    chosen = sorted([*forced, *found])
    if (cost := pool.cost(chosen)) > budget:
        return _over_budget(pool.ids(chosen), str(cost), budget)
    return chosen


def _obstructed(pool: CountedPool, stuck: Wanted, blocked: dict[int, Obstacle]) -> Refusal:
    """A content is judged by the form that came nearest, and the pool by its plainest fault."""
    order = get_args(Reason)
    nearest = [max(forms, key=lambda n: order.index(blocked[n].reason)) for forms in stuck]
    nearest.sort(key=lambda n: order.index(blocked[n].reason))
    first = blocked[nearest[0]]
    alike = [n for n in nearest if blocked[n].reason == first.reason]
    blocking = {*pool.ids(alike), *(blocked[n].culprit for n in alike)}
    more = f" (and {len(nearest) - 1} more)" if len(nearest) > 1 else ""
    return Refusal(
        first.reason,
        tuple(sorted(blocking)),
        f'"{pool.items[nearest[0]].id}" is needed but cannot go in: {first.why}{more}. '
        "Mend that in the pool, or stop requiring the item.",
    )


def _clashing(pool: CountedPool, wanted: Wanted) -> Refusal:
    links = pool.links
    linked = [n for forms in wanted for n in forms if links.closure[n] != 1 << n]
    blocking = pool.ids(n for n in linked if links.excludes[n])
    return Refusal(
        "blocked_dependency",
        blocking,
        f"what is needed ({quoted(blocking)}) cannot go in without two forms of one content. "
        "Make these items depend on the same form.",
    )


def _over_budget(blocking: tuple[str, ...], cost: str, budget: int) -> Refusal:
    what = f"what is needed ({quoted(blocking)})" if blocking else "the bundle's overhead"
    return Refusal(
        "over_budget",
        blocking,
        f"{what} costs {cost} tokens, and the budget is {budget}. "
        "Raise the budget, or require less.",
    )
