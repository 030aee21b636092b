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


class Totals(Frozen):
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
    totals = [
        _totals(reader, arm.name, groups[reader, arm.name])
        for reader in cells["reader"].unique()
        for arm in design.arms
        if (reader, arm.name) in groups
    ]
    if not totals:
        return None
    return Section(
        key="conversations",
        title="Conversations",
        data=[arm.model_dump(mode="json") for arm in totals],
        sentences=[text for arm in totals if (text := " ".join(_findings(arm)))],
        tables=[
            table
            for table in (_cost_table(totals), _conduct_table(totals), *_rule_tables(totals))
            if table.rows
        ],
    )


def _totals(reader: str, condition: str, cells: pd.DataFrame) -> Totals:
    counts = ("turns", "compactions", "cut_replies", "cut_summaries")
    tokens = {name: cells[name].sum(skipna=False) for name in ("tokens", "summary_tokens")}
    named = cells["rule"].fillna("").astype(str).str.strip() != ""
    return Totals(
        reader=reader,
        condition=condition,
        cells=len(cells),
        **{name: int(cells[name].sum()) for name in counts},
        **{name: None if pd.isna(total) else int(total) for name, total in tokens.items()},
        rules_not_given=int((named & ~cells["given"]).sum()),
        rules=survival(cells[cells["given"]]),
    )


def _findings(arm: Totals) -> Iterator[str]:
    found = []
    if (rules := arm.rules) and rules.absent.cells:
        low, high = rules.kept_interval
        found.append(
            f"the rule was still there, word for word, in {rules.kept:.0%} of last calls (95% "
            f"interval {low:.0%} to {high:.0%})"
        )
    if arm.cut_summaries:
        found.append(
            f"{arm.cut_summaries:,} of {arm.compactions:,} summaries hit the reader's "
            "max_tokens, which may itself lose rules"
        )
    if arm.cut_replies:
        found.append(f"the output limit cut {arm.cut_replies:,} of the replies before the last")
    if arm.rules_not_given:
        found.append(
            f'in {counted(arm.rules_not_given, "cell")} nothing that was sent states the "rule" '
            "word for word, so it is not followed here"
        )
    if found:
        yield f"{arm.reader}, {arm.condition}: {'; '.join(found)}."


def _cost_table(totals: list[Totals]) -> Table:
    def each(arm: Totals, total: int | None) -> str:
        return "unknown" if total is None else f"{round(total / arm.cells, 1):,.10g}"

    return Table(
        ["reader", "condition", "turns", "compactions", "tokens a cell", "for summaries"],
        [
            [t.reader, t.condition]
            + [each(t, n) for n in (t.turns, t.compactions, t.tokens, t.summary_tokens)]
            for t in totals
        ],
    )


def _conduct_table(totals: list[Totals]) -> Table:
    return Table(
        ["reader", "condition", "rule", *Conduct.model_fields],
        [
            [arm.reader, arm.condition, state, *(f"{n:,}" for _, n in conduct)]
            for arm in totals
            if arm.rules
            for state, conduct in (("present", arm.rules.present), ("absent", arm.rules.absent))
            if conduct.cells
        ],
    )


def _rule_tables(totals: list[Totals]) -> Iterator[Table]:
    """For each reader, the rules that were obeyed least come first."""
    for reader in dict.fromkeys(arm.reader for arm in totals):
        arms = {t.condition: t.rules.by_rule for t in totals if t.reader == reader and t.rules}
        failures: dict[str, int] = {}
        for rule, outcome in (item for by_rule in arms.values() for item in by_rule.items()):
            failed = sum(c.cells - c.obeyed for c in (outcome.present, outcome.absent))
            failures[rule] = failures.get(rule, 0) + failed
        worst = sorted(failures, key=lambda rule: (-failures[rule], rule))
        rows = [
            [rule, *(_conduct_text(own.get(rule)) for own in arms.values())]
            for rule in worst[:MOST_RULES]
        ]
        if len(worst) > MOST_RULES:
            rows.append([f"{len(worst) - MOST_RULES:,} more in --json", *[""] * len(arms)])
        yield Table([f"rule ({reader})", *arms], rows)


def _conduct_text(outcome: ConductByPresence | None) -> str:
    if outcome is None:
        return "–"
    seen = [(f"{state}, {name}", n) for state, conduct in outcome for name, n in conduct if n]
    several = sum(n for _, n in seen) > 1
    return "; ".join(f"{text} ×{n:,}" if several else text for text, n in seen)
