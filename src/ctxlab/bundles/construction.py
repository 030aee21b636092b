"""How well a bundle was built, judged from its pool alone: no reader is asked."""

from collections.abc import Collection
from dataclasses import dataclass

from ctxlab.bundles.counted import CountedPool


@dataclass(frozen=True)
class Construction:
    legal: bool
    within_budget: bool
    needed: int
    """Contents that are mandatory, required or labelled `must`."""
    needed_present: int
    distractors: int
    harmful_items: int


def construction(pool: CountedPool, ids: Collection[str], budget: int) -> Construction:
    names = set(ids)
    chosen = [n for n, item in enumerate(pool.items) if item.id in names]
    labels = [pool.items[n].label for n in chosen]
    needed = {pool.items[forms[0]].content for forms in pool.required}
    needed |= {item.content for item in pool.items if item.label == "must"}
    return Construction(
        legal=_is_legal(pool, chosen, names),
        within_budget=pool.cost(chosen) <= budget,
        needed=len(needed) + len(pool.absent),
        needed_present=len(needed & {pool.items[n].content for n in chosen}),
        distractors=labels.count("distractor"),
        harmful_items=labels.count("harmful"),
    )


def _is_legal(pool: CountedPool, chosen: list[int], names: set[str]) -> bool:
    """Straight from the definition, and so a check on the compiler's closures."""
    items = [pool.items[n] for n in chosen]
    groups = {item.group for item in items if item.group}
    return (
        not any(pool.faults[n] for n in chosen)
        and all(names.issuperset(item.depends_on) for item in items)
        and all(item.id in names for item in pool.items if item.group in groups)
        and len({item.content for item in items}) == len(items)
    )
