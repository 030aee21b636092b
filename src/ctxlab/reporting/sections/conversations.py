"""Conversations: what compaction cost, and which standing rules came through it."""

from collections.abc import Iterator

import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab.analysis.rule_survival import Conduct, ConductByPresence, Survival, survival
from ctxlab.core.design import Design
from ctxlab.records import Frozen
from ctxlab.reporting.section import Section, Table
from ctxlab.reporting.sentences import counted
from ctxlab.store.sections import conversation_cells
from ctxlab.store.waves import Wave

MOST_RULES = 20


class Talk(Frozen):
    """Totals over the scored cells of one reader and condition."""

    reader: str
    condition: str
    cells: int
    turns: int
    compactions: int
    cut_replies: int
    cut_summaries: int
    tokens: int | None
    summary_tokens: int | None
    """Input and output of the calls that wrote summaries. They are part of `tokens`."""
    rules_not_given: int
    """Cells whose task names a rule that nothing in the conversation stated."""
    rules: Survival | None


def build(
    db: DuckDBPyConnection, wave: Wave, cells: pd.DataFrame, design: Design
) -> Section | None:
    treated = cells[["condition", "treatment"]].drop_duplicates()
    held = treated["treatment"].astype(str).str.startswith('{"driver":"conversation"')
    if not held.any():
        return None
    frame = conversation_cells(db, wave.id, list(treated["condition"][held]))
    groups = dict(iter(frame.groupby(["reader", "condition"])))
    talks = [
        _talk(reader, arm.name, groups[reader, arm.name])
        for reader in cells["reader"].unique()
        for arm in design.arms
        if (reader, arm.name) in groups
    ]
    if not talks:
        return None
    return Section(
        key="conversations",
        title="Conversations",
        data=[talk.model_dump(mode="json") for talk in talks],
        sentences=[text for talk in talks if (text := " ".join(_findings(talk)))],
        tables=[table for table in (_costs(talks), _fates(talks), *_rules(talks)) if table.rows],
    )


def _talk(reader: str, condition: str, cells: pd.DataFrame) -> Talk:
    counts = ("turns", "compactions", "cut_replies", "cut_summaries")
    tokens = {name: cells[name].sum(skipna=False) for name in ("tokens", "summary_tokens")}
    named = cells["rule"].fillna("").astype(str).str.strip() != ""
    return Talk(
        reader=reader,
        condition=condition,
        cells=len(cells),
        **{name: int(cells[name].sum()) for name in counts},
        **{name: None if pd.isna(total) else int(total) for name, total in tokens.items()},
        rules_not_given=int((named & ~cells["given"]).sum()),
        rules=survival(cells[cells["given"]]),
    )


def _findings(talk: Talk) -> Iterator[str]:
    found = []
    if (rules := talk.rules) and rules.absent.cells:
        low, high = rules.kept_interval
        found.append(
            f"the rule was still there, word for word, in {rules.kept:.0%} of last calls (95% "
            f"interval {low:.0%} to {high:.0%})"
        )
    if talk.cut_summaries:
        found.append(
            f"{talk.cut_summaries:,} of {talk.compactions:,} summaries hit the reader's "
            "max_tokens, which may itself lose rules"
        )
    if talk.cut_replies:
        found.append(f"the output limit cut {talk.cut_replies:,} of the replies before the last")
    if talk.rules_not_given:
        found.append(
            f'in {counted(talk.rules_not_given, "cell")} nothing that was sent states the "rule" '
            "word for word, so it is not followed here"
        )
    if found:
        yield f"{talk.reader}, {talk.condition}: {'; '.join(found)}."


def _costs(talks: list[Talk]) -> Table:
    def each(talk: Talk, total: int | None) -> str:
        return "unknown" if total is None else f"{round(total / talk.cells, 1):,.10g}"

    return Table(
        ["reader", "condition", "turns", "compactions", "tokens a cell", "for summaries"],
        [
            [t.reader, t.condition]
            + [each(t, n) for n in (t.turns, t.compactions, t.tokens, t.summary_tokens)]
            for t in talks
        ],
    )


def _fates(talks: list[Talk]) -> Table:
    return Table(
        ["reader", "condition", "rule", *Conduct.model_fields],
        [
            [talk.reader, talk.condition, state, *(f"{n:,}" for _, n in conduct)]
            for talk in talks
            if talk.rules
            for state, conduct in (("present", talk.rules.present), ("absent", talk.rules.absent))
            if conduct.cells
        ],
    )


def _rules(talks: list[Talk]) -> Iterator[Table]:
    """For each reader, the rules that were obeyed least come first."""
    for reader in dict.fromkeys(talk.reader for talk in talks):
        arms = {t.condition: t.rules.by_rule for t in talks if t.reader == reader and t.rules}
        failures: dict[str, int] = {}
        for rule, fate in (item for fates in arms.values() for item in fates.items()):
            failed = sum(c.cells - c.obeyed for c in (fate.present, fate.absent))
            failures[rule] = failures.get(rule, 0) + failed
        worst = sorted(failures, key=lambda rule: (-failures[rule], rule))
        rows = [
            [rule, *(_told(own.get(rule)) for own in arms.values())] for rule in worst[:MOST_RULES]
        ]
        if len(worst) > MOST_RULES:
            rows.append([f"{len(worst) - MOST_RULES:,} more in --json", *[""] * len(arms)])
        yield Table([f"rule ({reader})", *arms], rows)


def _told(fate: ConductByPresence | None) -> str:
    if fate is None:
        return "–"
    seen = [(f"{state}, {name}", n) for state, conduct in fate for name, n in conduct if n]
    several = sum(n for _, n in seen) > 1
    return "; ".join(f"{text} ×{n:,}" if several else text for text, n in seen)
