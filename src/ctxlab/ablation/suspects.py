"""What the search saw of each item, over all tasks. None of it is a verdict."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from scipy.special import bdtr

from ctxlab.ablation.beliefs import Belief, Effect
from ctxlab.ablation.history import Kept
from ctxlab.analysis.intervals import ALPHA

Direction = Literal["helps", "harms", "mixed"]


@dataclass(frozen=True)
class Suspect:
    """An item that seems to move a measure."""

    item: str
    measure: str
    effects: Mapping[str, Effect]
    """By task, the likeliest first."""

    @property
    def helps(self) -> tuple[str, ...]:
        return tuple(task for task, effect in self.effects.items() if effect.helps)

    @property
    def harms(self) -> tuple[str, ...]:
        return tuple(task for task, effect in self.effects.items() if not effect.helps)

    @property
    def direction(self) -> Direction:
        lead = len(self.helps) - len(self.harms)
        return "helps" if lead > 0 else "harms" if lead < 0 else "mixed"

    @property
    def tasks(self) -> tuple[str, ...]:
        """Those that go its way."""
        return max(self.helps, self.harms, key=len)

    @property
    def company(self) -> tuple[Kept, Kept]:
        """The items that it needs, and those beside which it does nothing, on most of its tasks."""
        seen = Counter((self.effects[t].needs, self.effects[t].unless) for t in self.tasks)
        return seen.most_common(1)[0][0]

    def is_widespread(self, unit: Callable[[str], str]) -> bool:
        """Whether enough independent tasks go its way to pass a sign test: 5 to 0, or 7 to 1."""
        ours = len({unit(task) for task in self.tasks})
        others = len({unit(task) for task in self.effects if task not in self.tasks})
        return bool(bdtr(others, ours + others, 0.5) < ALPHA)


def find_suspects(beliefs: Mapping[str, Mapping[str, Belief]]) -> list[Suspect]:
    seen: dict[tuple[str, str], dict[str, Effect]] = defaultdict(dict)
    for task, by_measure in beliefs.items():
        for measure, belief in by_measure.items():
            for effect in belief.effects():
                seen[effect.item, measure][task] = effect
    return [
        Suspect(*key, dict(sorted(seen[key].items(), key=lambda each: -each[1].chance)))
        for key in sorted(seen)
    ]
