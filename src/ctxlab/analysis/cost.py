"""What two arms spent on the same tasks, and whether a saving may be claimed."""

import numpy as np

from ctxlab.analysis.cells import UNSENT
from ctxlab.analysis.grid import Grid, Mask, Pair, unit_sums
from ctxlab.analysis.intervals import Floats, geometric_mean, ratio_of_totals, ratio_with_runaway
from ctxlab.analysis.results import Costs, Saving, Usage, WarningName
from ctxlab.core.design import Design, Rule


def zero_counts(grid: Grid) -> Mask:
    """Scored cells that claim to have read or written nothing."""
    zero = (grid.numbers("input_tokens") == 0) | (grid.numbers("output_tokens") == 0)
    return np.asarray(zero & grid.scored)


def meter_warnings(grid: Grid, pair: Pair) -> list[WarningName]:
    warnings: list[WarningName] = []
    if (zero_counts(grid) & (grid.rows[pair[0]] | grid.rows[pair[1]])).any():
        warnings.append("zero_tokens")
    counted = ~np.isnan(grid.numbers("input_tokens")) | ~np.isnan(grid.numbers("output_tokens"))
    first, second = (set(np.unique(grid.codes("meter")[grid.rows[arm] & counted])) for arm in pair)
    if first and second and first != second:
        warnings.append("different_meters")
    return warnings


def costs(grid: Grid, pair: Pair, design: Design, alpha: float, quality_held: bool) -> Costs:
    preparation = {arm.name: arm.preparation for arm in design.arms}
    tokens = cost = None
    if not meter_warnings(grid, pair):
        counts = grid.numbers("input_tokens") + grid.numbers("output_tokens")
        tokens = _usage(grid, pair, counts, alpha, [preparation[arm].tokens for arm in pair])
        prepared = [preparation[arm].cost for arm in pair]
        cost = _usage(grid, pair, grid.numbers("cost"), alpha, prepared)
    return Costs(
        tokens=tokens,
        cost=cost,
        seconds=_usage(grid, pair, grid.numbers("seconds"), alpha, [0, 0]),
        tool_calls=_usage(grid, pair, grid.numbers("tool_calls"), alpha, [0, 0]),
        saving=saving(tokens, 1 - design.decision.token_saving, quality_held, design.rule),
    )


def saving(tokens: Usage | None, target: float, quality_held: bool, rule: Rule) -> Saving:
    """What may be claimed, where `target` is the largest ratio that counts as a saving."""
    if tokens is None or tokens.unmeasured:  # nothing bounds what an unmeasured task spent
        return "not_measured"
    low, high = tokens.ratio_interval or (0.0, np.inf)
    if low > target:
        return "ruled_out"
    if (high if rule == 1 else tokens.ratio_with_runaway or np.inf) <= target:
        return "shown" if quality_held else "quality_unproven"
    typical = tokens.task_ratio_interval
    if rule > 1 and typical and max(typical[1], tokens.ratio) <= target:
        return "typical_only" if quality_held else "quality_unproven"
    return "not_shown"


def _usage(
    grid: Grid, pair: Pair, values: Floats, alpha: float, prepared: list[float]
) -> Usage | None:
    """Failed cells count like any other: what they spent was spent."""
    sent = np.where(grid.cells["status"].isin(UNSENT), np.nan, values)
    tallies = [grid.tally(sent, arm) for arm in pair]
    planned = grid.planned(pair)
    tasks = planned & (tallies[0].missing + tallies[1].missing == 0)
    if not tasks.any():
        return None
    repeats = np.minimum(tallies[0].cells, tallies[1].cells)  # an import's arms may differ in this
    baseline, condition = (
        unit_sums(tally.mean * repeats + once / planned.sum(), grid.unit, tasks)
        for tally, once in zip(tallies, prepared, strict=True)
    )
    runs = float(repeats[tasks].sum()) / len(baseline)
    return usage(baseline, condition, runs, alpha, int(tasks.sum()), int((planned & ~tasks).sum()))


def usage(
    baseline: Floats, condition: Floats, runs: float, alpha: float, tasks: int, unmeasured: int = 0
) -> Usage | None:
    """Compare what each unit spent in the two arms. A unit has `runs` cells in each, on average."""
    if baseline.sum() <= 0 or condition.sum() <= 0:
        return None
    total = float(baseline.sum())
    ratio = float(condition.sum()) / total
    interval = ratio_of_totals(baseline, condition, alpha)
    task_ratio = task_interval = None
    if min(baseline.min(), condition.min()) > 0:
        logs = np.log(condition / baseline)
        task_ratio = float(np.exp(logs.mean()))
        task_interval = geometric_mean(logs, alpha)
    return Usage(
        tasks=tasks,
        unmeasured=unmeasured,
        baseline_total=total,
        condition_total=float(condition.sum()),
        ratio=ratio,
        ratio_interval=interval,
        ratio_with_runaway=ratio_with_runaway(baseline, condition, runs, alpha),
        difference_interval=interval and ((interval[0] - 1) * total, (interval[1] - 1) * total),
        task_ratio=task_ratio,
        task_ratio_interval=task_interval,
    )
