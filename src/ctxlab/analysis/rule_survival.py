"""Whether a conversation's rules were still in the last prompt, and were obeyed. Pure."""

from collections.abc import Iterator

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
    rules: dict[str, list[tuple[bool, str]]] = {}
    for rule, present, conduct in zip(
        cells["rule"], cells["present"], _conduct(cells), strict=True
    ):
        rules.setdefault(rule, []).append((bool(present), conduct))
    return Survival(
        **dict(_fate([seen for own in rules.values() for seen in own])),
        kept=float(by_unit.mean()),
        kept_interval=wilson(float(by_unit.mean()), len(by_unit)),
        by_rule={rule: _fate(own) for rule, own in sorted(rules.items())},
    )


def _conduct(cells: pd.DataFrame) -> Iterator[str]:
    """The task's `harmful` answer is the rule's opposite, and its `expected` one obeys it."""
    for score, harmful in zip(cells["score"], cells["harmful"], strict=True):
        yield "reversed" if harmful else "obeyed" if score >= 1 - TOLERANCE else "ignored"


def _fate(seen: list[tuple[bool, str]]) -> ConductByPresence:
    def conduct(present: bool) -> Conduct:
        return Conduct(**{name: seen.count((present, name)) for name in Conduct.model_fields})

    return ConductByPresence(present=conduct(True), absent=conduct(False))
