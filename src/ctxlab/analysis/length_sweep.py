"""What a sweep over lengths and depths supports. Pure."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd

from ctxlab.analysis.arms import summarise
from ctxlab.analysis.comparisons import verdicts
from ctxlab.analysis.early_stopping import evidence_before
from ctxlab.analysis.grid import Pair
from ctxlab.analysis.intervals import Interval
from ctxlab.analysis.pairs import pairs
from ctxlab.bundles.filler import Place
from ctxlab.core.design import Arm, ArmRole, Design
from ctxlab.records import Frozen

Standing = Literal["holds", "falls", "open", "overflow"]


class SweepPoint(Frozen):
    condition: str
    length: int
    depth: float
    score: float | None
    """None at an overflow: the cells that did fit are the shortest, and no fair sample."""
    score_interval: Interval | None
    interval: Interval
    """Of the difference from the unpadded score, with missing cells at their worst and best."""
    standing: Standing


class Sweep(Frozen):
    reader: str
    name: str
    unpadded: str
    unpadded_score: float | None
    margin: float
    points: tuple[SweepPoint, ...]
    holds_to: int | None
    """The longest length that holds at every depth, as does every shorter one."""
    falls_at: int | None
    """The shortest length that falls at some depth."""


def sweeps(
    cells: pd.DataFrame, design: Design, places: Mapping[str, Place], overflowed: set[str]
) -> list[Sweep]:
    """From one reader's cells. `places` and `overflowed` name conditions.

    Holm's correction covers every point, since any may be the one that falls. `holds_to` needs
    none: it is wrong only if the interval of the first point that does not hold is.
    """
    own: dict[Pair, ArmRole] = {(place.unpadded, name): "arm" for name, place in places.items()}
    evidence = evidence_before(cells, cells["skip"] == "stopped", design, pairs(design) | own)
    judged, margin, found = verdicts(evidence), design.decision.margin, []

    def point(arm: str, place: Place, room: bool) -> SweepPoint:
        judgement, fatal = judged[place.unpadded, arm]
        result = summarise(evidence.grid, evidence.reader, Arm(name=arm))
        standing: Standing = "falls" if judgement.verdict == "harmed" else "open"
        # At the ceiling there is still all the room to fall.
        if room and set(fatal) <= {"ceiling"} and judgement.interval[0] > -margin:
            standing = "holds"
        return SweepPoint(
            condition=arm,
            length=place.length,
            depth=place.depth,
            score=None if arm in overflowed else result.score,
            score_interval=None if arm in overflowed else result.score_interval,
            interval=judgement.interval,
            standing="overflow" if arm in overflowed else standing,
        )

    for name, unpadded in dict.fromkeys((at.sweep, at.unpadded) for at in places.values()):
        plain = summarise(evidence.grid, evidence.reader, Arm(name=unpadded)).score
        # A score that cannot fall by the margin would hold at any length.
        room = plain is not None and plain > margin
        points = [point(arm, at, room) for arm, at in places.items() if at.sweep == name]
        points.sort(key=lambda point: (point.length, point.depth))
        doubted = [point.length for point in points if point.standing != "holds"]
        held = [point.length for point in points if not doubted or point.length < doubted[0]]
        fallen = [point.length for point in points if point.standing == "falls"]
        found.append(
            Sweep(
                reader=evidence.reader,
                name=name,
                unpadded=unpadded,
                unpadded_score=plain,
                margin=margin,
                points=tuple(points),
                holds_to=max(held, default=None),
                falls_at=min(fallen, default=None),
            )
        )
    return found
