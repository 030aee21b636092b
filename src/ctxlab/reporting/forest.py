"""The forest plot: each comparison's difference and interval, reader by reader on one axis."""

import math
from collections.abc import Callable, Sequence
from itertools import groupby

from ctxlab.analysis.results import Comparison
from ctxlab.reporting.sentences import points, span
from ctxlab.reporting.svg import CHARACTER, INK, MUTED, Canvas

_COLOURS = {"helped": "#0b7a55", "harmed": "#c2372b", "no_effect": "#2563a8", "inconclusive": MUTED}
_WIDTH, _ROW, _LONGEST_LABEL = 1060, 30, 44


def forest(comparisons: Sequence[Comparison], margin: float) -> str | None:
    """Return the plot as SVG, or None when no comparison has a difference."""
    found = [each for each in comparisons if each.difference is not None]
    if not found:
        return None
    readers = {name: list(own) for name, own in groupby(found, lambda each: each.reader)}
    longest = max(len(_name(each)) for each in found)
    left, right = 36 + CHARACTER * min(longest, _LONGEST_LABEL), _WIDTH - 300
    bottom = _ROW * (len(found) + len(readers)) + 4
    canvas = Canvas(_WIDTH, bottom + 48, "Differences in score, with their 95% intervals")
    ends = [end for each in found for end in (*each.interval, *(each.bootstrap or ()))]
    ticks = _ticks(min(-margin, *ends), max(margin, *ends))

    def across(value: float) -> float:
        return left + (right - left) * (value - ticks[0]) / (ticks[-1] - ticks[0])

    band = {"x": across(-margin), "width": across(margin) - across(-margin)}
    canvas.shape("rect", "", y=_ROW - 4, height=bottom - _ROW + 4, fill="#eef2f7", **band)
    for tick in ticks:
        canvas.line(across(tick), _ROW - 4, across(tick), bottom)
        label = f"{tick * 100:+g}".replace("-", "−") if tick else "0"
        canvas.text(across(tick), bottom + 12, label)
    canvas.line(across(0), _ROW - 4, across(0), bottom, INK)
    canvas.text(left, bottom + 34, "← worse", "start")
    canvas.text((left + right) / 2, bottom + 34, "difference in score, in points")
    canvas.text(right, bottom + 34, "better →", "end")
    y = _ROW / 2
    for reader, own in readers.items():
        canvas.text(0, y, f"Reader {reader}", "start", INK, _LONGEST_LABEL, font_weight=700)
        for each in own:
            _row(canvas, each, y := y + _ROW, across, right)
        y += _ROW
    return str(canvas)


def _name(found: Comparison) -> str:
    return f"{found.condition} − {found.baseline}"


def _row(
    canvas: Canvas, found: Comparison, y: float, across: Callable[[float], float], right: float
) -> None:
    assert found.difference is not None
    colour, (low, high) = _COLOURS[found.verdict], found.interval
    canvas.text(12, y, _name(found), "start", INK, _LONGEST_LABEL)
    if found.bootstrap:
        canvas.line(across(found.bootstrap[0]), y + 8, across(found.bootstrap[1]), y + 8, "#9aa5b4")
    canvas.line(across(low), y, across(high), y, colour, stroke_width=3)
    canvas.shape("circle", cx=across(found.difference), cy=y, r=5, fill=colour)
    canvas.text(right + 60, y, points(found.difference), "end", INK, font_weight=700)
    canvas.text(right + 72, y, f"({span(found.interval)})", "start")
    canvas.text(_WIDTH - 2, y, found.verdict.replace("_", " "), "end", colour, font_weight=700)


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that enclose both ends."""
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.25) if (high - low) / step <= 8)
    return [round(n * step, 2) for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
