"""Whether a conversation's rules were still in the last prompt, and were obeyed. Pure."""

from collections import Counter

import pandas as pd

from ctxlab.analysis.intervals import TOLERANCE, Interval, wilson
from ctxlab.records import Frozen


class Conduct(Frozen):
    """Cells, by what the last reply did about the rule."""

    obeyed: int
    ignored: int
    reversed: int

    @property
    def cells(self) -> int:
        return self.obeyed + self.ignored + self.reversed


class ConductByPresence(Frozen):
    """Conduct, by whether the last call still held the rule word for word."""

    present: Conduct
    absent: Conduct


class Survival(ConductByPresence):
    """Over the scored cells in which the reader was given the rule at some point."""

    kept: float
    """The share in which it was still present, as a mean over units."""
    kept_interval: Interval
    by_rule: dict[str, ConductByPresence]


def survival(cells: pd.DataFrame) -> Survival | None:
    """From one arm's cells, with the columns `unit`, `rule`, `present`, `score` and `harmful`."""
    if cells.empty:
        return None
    by_unit = cells["present"].astype(float).groupby(cells["unit"]).mean()
    return Survival(
        **dict(_conduct(cells)),
        kept=float(by_unit.mean()),
        kept_interval=wilson(float(by_unit.mean()), len(by_unit)),
        by_rule={str(rule): _conduct(own) for rule, own in cells.groupby("rule")},
    )


def _conduct(cells: pd.DataFrame) -> ConductByPresence:
    """The task's `harmful` answer is the rule's opposite, and its `expected` one obeys it."""
    seen = Counter(
        (bool(held), "reversed" if harmful else "obeyed" if score >= 1 - TOLERANCE else "ignored")
        for held, score, harmful in cells[["present", "score", "harmful"]].itertuples(index=False)
    )
    present, absent = (
        Conduct(**{name: seen[held, name] for name in Conduct.model_fields})
        for held in (True, False)
    )
    return ConductByPresence(present=present, absent=absent)
