"""The report for a terminal. Every string goes in as `Text`, so no name is read as markup."""

import re
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ctxlab.analysis.intervals import Interval
from ctxlab.analysis.results import ArmResult, Change, Comparison, Findings, Usage
from ctxlab.experiment.design import Decision
from ctxlab.reporting.sentences import explain, p_value, points, saving_sentence, sentence, span

_STYLES = {"helped": "bold green", "harmed": "bold red", "no_effect": "bold", "inconclusive": ""}
_UNKNOWN = "–"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

Row = Sequence[str]


def render(findings: Findings) -> RenderableType:
    """A section for each reader, in the plan's order."""
    parts: list[RenderableType] = []
    for overall in findings.omnibus:
        arms = [arm for arm in findings.arms if arm.reader == overall.reader]
        found = [each for each in findings.comparisons if each.reader == overall.reader]
        parts += [_text(f"Reader {overall.reader}", "bold underline"), Text()]
        parts += _verdicts(found, findings.decision)
        parts += _arms(arms)
        parts += _differences(found)
        if overall.p is not None and len(arms) > 2:
            parts += [_text(f"Any difference among the arms: p {p_value(overall.p)}"), Text()]
        parts += _influence(found)
        parts += _usage(found)
    return Group(*parts[:-1]) if parts else Text("This wave has no cells.")


def _text(content: str, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub("\ufffd", content), style)


def _note(content: str, style: str = "") -> RenderableType:
    return Padding(_text(content, style), (0, 0, 0, 2), expand=False)


def _verdicts(found: list[Comparison], decision: Decision) -> Iterator[RenderableType]:
    """A warning that reads the same for every comparison is given once, after them all."""
    notes = [[f"{name}: {explain(name, c, decision)}" for name in c.warnings] for c in found]
    if not found:
        yield from (Text("There is one condition, so nothing to compare."), Text())
        return
    common = [note for note in notes[0] if len(found) > 1 and all(note in own for own in notes)]
    for comparison, own in zip(found, notes, strict=True):
        yield _text(sentence(comparison, decision), _STYLES[comparison.verdict])
        if saving := saving_sentence(comparison, decision):
            yield _note(saving)
        yield from (_note(f"! {note}", "yellow") for note in own if note not in common)
    if common:
        yield Text("For every comparison:")
        yield from (_note(f"! {note}", "yellow") for note in common)
    yield Text()


def _table(headers: Row, rows: Sequence[Row]) -> Iterator[RenderableType]:
    """Columns and rows that hold nothing known are left out."""
    rows = [row for row in rows if set(row[1:]) != {_UNKNOWN}]
    if not rows:
        return
    shown = [i for i in range(len(headers)) if any(row[i] != _UNKNOWN for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for i in shown:
        table.add_column(Text(headers[i]), justify="right" if i else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_text(row[i]) for i in shown))
    yield from (table, Text())


def _percent(rate: float | None, digits: int = 0) -> str:
    return _UNKNOWN if rate is None else f"{rate:.{digits}%}"


def _number(value: float | None, form: str = ",.0f") -> str:
    return _UNKNOWN if value is None else format(value, form)


def _arms(arms: list[ArmResult]) -> Iterator[RenderableType]:
    yield from _table(
        ("arm", "cells", "score", "95% Wilson", "harm", "parsed", "proof"),
        [_outcome_row(arm) for arm in arms],
    )
    yield from _table(
        ("arm", "tokens in", "cached", "out", "preparation", "cost", "seconds", "tool calls"),
        [_spending_row(arm) for arm in arms],
    )


def _outcome_row(arm: ArmResult) -> Row:
    scored = arm.statuses.get("graded", 0) + arm.statuses.get("unparsed", 0)
    wilson = arm.score_interval
    return (
        arm.condition if arm.role == "arm" else f"{arm.condition} ({arm.role})",
        f"{arm.cells:,}" if scored == arm.cells else f"{scored:,} of {arm.cells:,}",
        _percent(arm.score, 1),
        f"{wilson[0] * 100:.1f} to {wilson[1] * 100:.1f}" if wilson else _UNKNOWN,
        _percent(arm.harmful, 1),
        _percent(arm.parse_rate),
        arm.proof or _UNKNOWN,
    )


def _spending_row(arm: ArmResult) -> Row:
    return (
        arm.condition,
        _number(arm.input_tokens),
        _number(arm.cached_tokens),
        _number(arm.output_tokens),
        _number(arm.preparation_tokens or None),
        _number(arm.cost, ",.4f"),
        _number(arm.seconds, ",.1f"),
        _number(arm.tool_calls),
    )


def _name(found: Comparison) -> str:
    return f"{found.condition} − {found.baseline}"


def _differences(found: list[Comparison]) -> Iterator[RenderableType]:
    scores = [
        (
            _name(each),
            points(each.difference),
            span(each.interval),
            span(each.bootstrap) if each.bootstrap else _UNKNOWN,
            p_value(each.p),
            each.verdict,
        )
        for each in found
        if each.difference is not None
    ]
    yield from _table(("score", "points", "95% interval", "bootstrap", "p", "verdict"), scores)
    harms = [
        (_name(each), points(harm.difference), span(harm.interval), p_value(harm.p), harm.verdict)
        for each in found
        if (harm := each.harm)
    ]
    yield from _table(("harmful actions", "points", "95% interval", "p", "verdict"), harms)


def _influence(found: list[Comparison]) -> Iterator[RenderableType]:
    found = [each for each in found if each.tasks]
    yield from _table(
        ("tasks", "improved", "degraded", "unchanged", "reply changed", "action changed"),
        [
            (_name(c), *map(_number, (c.improved, c.degraded, c.unchanged, *_changed(c))))
            for c in found
        ],
    )
    yield from _table(
        ("cells that differ: between arms / between repeats", "reply", "action", "score"),
        [
            (_name(c), *map(_against_noise, (i.reply, i.action, i.score)))
            for c in found
            for i in [c.influence]
        ],
    )


def _changed(found: Comparison) -> tuple[int | None, int | None]:
    return found.reply_changed, found.action_changed


def _against_noise(change: Change) -> str:
    if change.between_repeats is None:
        return _UNKNOWN
    return f"{_percent(change.between_arms)} / {_percent(change.between_repeats)}"


def _usage(found: list[Comparison]) -> Iterator[RenderableType]:
    rows = [
        (f"{each.condition} ÷ {each.baseline}", resource, *_ratios(usage))
        for each in found
        for resource, usage in (
            ("tokens", each.costs.tokens),
            ("cost", each.costs.cost),
            ("seconds", each.costs.seconds),
            ("tool calls", each.costs.tool_calls),
        )
        if usage
    ]
    yield from _table(("ratio", "of", "in total (95%)", "per task (95%)"), rows)


def _ratios(usage: Usage) -> Row:
    def show(ratio: float | None, interval: Interval | None) -> str:
        if interval is None:
            return _number(ratio, ".2f")
        digits = next((d for d in range(2, 6) if interval[1] - interval[0] > 10**-d), 6)
        return f"{ratio:.{digits}f} ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})"

    return (
        show(usage.ratio, usage.ratio_interval),
        show(usage.task_ratio, usage.task_ratio_interval),
    )
