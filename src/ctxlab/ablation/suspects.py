"""What the search saw of each item, over all tasks. None of it is a verdict."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ctxlab.ablation.trace import Effect, Kept, Trace

Direction = Literal["helps", "harms", "mixed"]
_SPARES_TRIED = 16


@dataclass(frozen=True)
class Suspect:
    helps: tuple[str, ...]
    harms: tuple[str, ...]
    """Both are tasks."""
    needs: Kept
    unless: Kept
    """Both as on most of the tasks that go its way."""

    @property
    def direction(self) -> Direction:
        lead = len(self.helps) - len(self.harms)
        return "helps" if lead > 0 else "harms" if lead < 0 else "mixed"


def find_suspects(traces: Mapping[str, Trace]) -> dict[str, Suspect]:
    seen: dict[str, dict[str, Effect]] = defaultdict(dict)
    for task, trace in traces.items():
        for effect in trace.effects():
            seen[effect.item][task] = effect
    return {item: _suspect(seen[item]) for item in sorted(seen)}


def _suspect(effects: Mapping[str, Effect]) -> Suspect:
    helps = tuple(task for task, effect in effects.items() if effect.helps)
    harms = tuple(task for task, effect in effects.items() if not effect.helps)
    company = Counter((effects[t].needs, effects[t].unless) for t in max(helps, harms, key=len))
    return Suspect(helps, harms, *company.most_common(1)[0][0])


def worth_keeping(suspects: Mapping[str, Suspect]) -> Kept:
    """An item that did more harm than good can go unconfirmed: at best it has no effect."""
    return frozenset(item for item, found in suspects.items() if found.direction != "harms")


def contrasts(
    items: Sequence[str], traces: Mapping[str, Trace], idle: Sequence[str]
) -> list[tuple[Kept, Kept]]:
    """For each item, a bundle without it and with it, in which its effect has room to show.

    That is the whole, less what harms and whatever stands in for the item. One `idle` item goes
    too, if that makes the bytes new: at temperature 0, a fluke of the search would come again.
    """
    suspects = find_suspects(traces)
    whole = frozenset[str]().union(*(trace.whole for trace in traces.values()))
    clean = whole - (suspects.keys() - worth_keeping(suspects))
    rests = [(clean | suspects[item].needs) - suspects[item].unless for item in items]

    def less(spare: Kept) -> list[tuple[Kept, Kept]]:
        pairs = zip(items, rests, strict=True)
        return [(rest - spare - {item}, (rest - spare) | {item}) for item, rest in pairs]

    def repeated(pairs: list[tuple[Kept, Kept]]) -> int:
        arms = {kept for pair in pairs for kept in pair}
        return sum(kept & each.whole in each.scores for kept in arms for each in traces.values())

    spares = [frozenset[str](), *(frozenset({item}) for item in idle[::-1][:_SPARES_TRIED])]
    return min(map(less, spares), key=repeated)
