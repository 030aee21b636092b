"""One reader's findings as tables of plain text, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence

from ctxlab.analysis.intervals import Interval
from ctxlab.analysis.results import ArmResult, Change, Comparison, Usage
from ctxlab.reporting.section import Table
from ctxlab.reporting.sentences import p_value, points, span

_UNKNOWN = "–"

Row = Sequence[str]


def _table(headers: Row, rows: Sequence[Row]) -> Iterator[Table]:
    """Columns and rows that hold nothing known are left out, and so is an empty table."""
    if rows := [row for row in rows if set(row[1:]) != {_UNKNOWN}]:
        shown = [i for i in range(len(headers)) if any(row[i] != _UNKNOWN for row in rows)]
        yield Table([headers[i] for i in shown], [[row[i] for i in shown] for row in rows])


def _percent(rate: float | None, digits: int = 0) -> str:
    return _UNKNOWN if rate is None else f"{rate:.{digits}%}"


def _number(value: float | None, form: str = ",.0f") -> str:
    return _UNKNOWN if value is None else format(value, form)


def outcomes(arms: list[ArmResult]) -> Iterator[Table]:
    yield from _table(
        ("arm", "cells", "score", "95% Wilson", "harm", "parsed", "proof"),
        [_outcome_row(arm) for arm in arms],
    )


def spending(arms: list[ArmResult]) -> Iterator[Table]:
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


def differences(found: list[Comparison]) -> Iterator[Table]:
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


def influence(found: list[Comparison]) -> Iterator[Table]:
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


def usage_ratios(found: list[Comparison]) -> Iterator[Table]:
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
