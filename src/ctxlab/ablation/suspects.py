"""What the search saw of each item, over all tasks. None of it is a verdict."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ctxlab.ablation.trace import Effect, Kept, Trace

Direction = Literal["helps", "harms", "mixed"]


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


def contrast(item: str, suspects: Mapping[str, Suspect], whole: Kept) -> tuple[Kept, Kept]:
    """The bundle without the item and with it, in which its effect has room to show.

    That is the whole, less what harms and whatever stands in for the item.
    """
    found, harmful = suspects[item], suspects.keys() - worth_keeping(suspects)
    rest = ((whole - harmful) | found.needs) - found.unless
    return rest - {item}, rest | {item}
