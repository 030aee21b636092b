"""One experiment's waves over time, with the alarm for drift."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab.analysis.changes import WaveChange, changes
from ctxlab.analysis.drift import WAVES_A_YEAR, alarms
from ctxlab.analysis.intervals import ALPHA
from ctxlab.records import Frozen
from ctxlab.reporting.layout import percent
from ctxlab.reporting.section import Table
from ctxlab.reporting.sentences import counted, points
from ctxlab.store.frames import design_of
from ctxlab.store.history import arm_scores, fresh_scores, waves_named
from ctxlab.store.setups import setups_of
from ctxlab.store.waves import Rows, find_wave

Series = tuple[str, str]
"""A reader and a condition."""


class ArmInWave(Frozen):
    reader: str
    condition: str
    score: float | None
    tasks: int
    reused: int
    compared: int
    """Independent tasks with a fresh score here, and one in an earlier wave."""
    drift: bool


class WaveInHistory(Frozen):
    wave: str
    started_at: str
    status: str
    arms: tuple[ArmInWave, ...]
    changes: tuple[WaveChange, ...]
    """Since the wave before it."""
    judge_unchecked: bool
    """An untrusted judge gave its scores, so the alarm leaves them out."""
    drift: bool


class Fall(Frozen):
    reader: str
    condition: str
    began: str
    raised: str
    cleared: str | None
    difference: float


class History(Frozen):
    name: str
    waves: tuple[WaveInHistory, ...]
    alarms: tuple[Fall, ...]
    drift: bool
    false_alarms_per_year: float = ALPHA
    """At most, with a wave a day."""

    @property
    def standing(self) -> list[Fall]:
        """The alarms that are on, for conditions that the latest wave still has."""
        on = {(arm.reader, arm.condition) for arm in self.waves[-1].arms if arm.drift}
        return [it for it in self.alarms if not it.cleared and (it.reader, it.condition) in on]


def load_history(db: DuckDBPyConnection, wanted: str | None) -> History:
    latest = find_wave(db, wanted)
    name = find_wave(db, latest.parent_wave_id).name if latest.parent_wave_id else latest.name
    waves = waves_named(db, name)
    arms: dict[str, Rows] = {}
    for arm in arm_scores(db, [row["wave"] for row in waves]):
        arms.setdefault(arm.pop("wave_id"), []).append(arm)
    # An ablation has its experiment's name and no cells, so it must not pass for the latest wave.
    waves = [row for row in waves if row["wave"] in arms] or waves
    ids = [row["wave"] for row in waves]
    watched = [wave for wave in ids if not design_of(db, wave).needs_labels]
    falls, compared, alarmed = _watch(fresh_scores(db, watched), ids)
    setups = setups_of(db, ids)
    changed = {
        now: changes(setups[was], setups[now], {name: name for name in setups[now].readers})
        for was, now in pairwise(ids)
    }
    entries = []
    for row in waves:
        own = [
            ArmInWave(**arm, compared=compared[key], drift=key in alarmed)
            for arm in arms.get(row["wave"], ())
            for key in [(row["wave"], (arm["reader"], arm["condition"]))]
        ]
        entries.append(
            WaveInHistory(
                wave=row["wave"],
                started_at=f"{row['started_at']:%Y-%m-%dT%H:%M:%SZ}",
                status=row["status"],
                arms=tuple(own),
                changes=tuple(changed.get(row["wave"], ())),
                judge_unchecked=row["wave"] not in watched,
                drift=any(arm.drift for arm in own),
            )
        )
    return History(name=name, waves=tuple(entries), alarms=tuple(falls), drift=entries[-1].drift)


def _watch(
    fresh: pd.DataFrame, ids: list[str]
) -> tuple[list[Fall], Counter[tuple[str, Series]], set[tuple[str, Series]]]:
    """Return the alarms, and by wave and series the units compared and whether an alarm is on."""
    sharing = fresh.drop_duplicates(["wave_id", "reader", "condition"])["wave_id"].value_counts()
    in_wave = sharing.reindex(ids, fill_value=0).to_numpy(float)
    falls, compared, alarmed = [], Counter[tuple[str, Series]](), set[tuple[str, Series]]()
    for _, own in fresh.groupby(["reader", "condition"]):
        reader, condition = series = own["reader"].iloc[0], own["condition"].iloc[0]
        repeated = own[own["key"].duplicated(keep=False)]
        by_unit = repeated.pivot(index="wave_id", columns="key", values="score")
        scores = by_unit.reindex(ids).to_numpy(float)
        seen = ~np.isnan(scores)
        again = (seen & (np.cumsum(seen, axis=0) > 1)).sum(axis=1)
        compared.update({(wave, series): int(n) for wave, n in zip(ids, again, strict=True)})
        for alarm in alarms(scores, in_wave):
            alarmed.update((wave, series) for wave in ids[alarm.raised : alarm.cleared])
            falls.append(
                Fall(
                    reader=reader,
                    condition=condition,
                    began=ids[alarm.began],
                    raised=ids[alarm.raised],
                    cleared=ids[alarm.cleared] if alarm.cleared else None,
                    difference=alarm.difference,
                )
            )
    return falls, compared, alarmed


def sentences(history: History) -> Iterator[str]:
    latest = history.waves[-1]
    for fall in history.standing:
        began = next(each for each in history.waves if each.wave == fall.began)
        changed = "; ".join(f"{each.what} ({each.detail})" for each in began.changes)
        yield (
            f"Drift: {fall.condition} fell for reader {fall.reader}, by about "
            f"{points(fall.difference)} points from wave {fall.began} on. The alarm was raised at "
            f"{fall.raised}." + (f" Changed when it began: {changed}." if changed else "")
        )
    if not history.drift:
        yield f"No drift is shown in {history.name}, over {counted(len(history.waves), 'wave')}."
    if latest.judge_unchecked:
        yield (
            "The latest wave says nothing about drift, since an untrusted judge gave its scores. "
            "Trust the judge, or label two waves and compare them with report --against."
        )
    elif blind := dict.fromkeys(arm.condition for arm in latest.arms if not arm.compared):
        yield (
            f"The latest wave says nothing about drift in {', '.join(blind)}: it has no fresh "
            "score for a task that an earlier wave had, with the same grader and repeats."
        )
    yield (
        f"If nothing changes, the chance of a false alarm in a year of {WAVES_A_YEAR} waves is at "
        f"most {history.false_alarms_per_year:.0%}."
    )


def wave_table(history: History) -> Table:
    """Return a row for each wave, with a column of scores for each reader and condition."""
    every = dict.fromkeys((a.reader, a.condition) for wave in history.waves for a in wave.arms)
    several = len({reader for reader, _ in every}) > 1
    rows = []
    for wave in history.waves:
        scores = {
            (arm.reader, arm.condition): percent(arm.score, 1) + " drift" * arm.drift
            for arm in wave.arms
        }
        notes = [wave.status] * (wave.status != "completed")
        if reused := sum(arm.reused for arm in wave.arms):
            notes.append(f"{reused:,} reused")
        if wave.changes:
            notes.append(f"new {', '.join(dict.fromkeys(each.what for each in wave.changes))}")
        started = wave.started_at[:16].replace("T", " ")
        rows.append((wave.wave, started, *(scores.get(it, "") for it in every), "; ".join(notes)))
    names = (f"{reader}: {condition}" if several else condition for reader, condition in every)
    return Table(("wave", "started (UTC)", *names, "notes"), rows)
