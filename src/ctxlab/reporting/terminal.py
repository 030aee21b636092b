"""The verdicts for a terminal: a sentence for each comparison, the warnings, then the tables."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from ctxlab.analysis.results import ArmResult, Change, Comparison, Findings
from ctxlab.core.design import Decision
from ctxlab.reporting.columns import arm_table, comparison_table, pair_names
from ctxlab.reporting.layout import Paragraph, percent
from ctxlab.reporting.sentences import explain_once, p_value, saving_sentence, sentence

_STYLES = {"helped": "bold green", "harmed": "bold red", "no_effect": "bold", "inconclusive": ""}


def render(findings: Findings) -> RenderableType:
    """A part for each reader, in the plan's order."""
    parts: list[RenderableType] = []
    for overall in findings.omnibus:
        arms = [arm for arm in findings.arms if arm.reader == overall.reader]
        found = [each for each in findings.comparisons if each.reader == overall.reader]
        parts += [Text(), Paragraph(f"Reader {overall.reader}", "bold underline"), Text()]
        parts += _verdicts(found, findings.decision)
        parts += _warnings(found, findings.decision)
        parts += _tables(arms, [each for each in found if each.tasks], overall.p)
    return Group(*parts[1:]) if parts else Text("This wave has no cells.")


def _verdicts(found: Sequence[Comparison], decision: Decision) -> Iterator[RenderableType]:
    if not found:
        yield Text("This wave compares no conditions.")
    for each in found:
        said = sentence(each, decision)
        # A ratio near 1 will not be mistaken for a saving, so the table is enough for it.
        if (each.token_ratio or 1) <= 1 - decision.token_saving / 2:
            said += f" {saving_sentence(each, decision) or ''}"
        yield Paragraph(said, _STYLES[each.verdict])


def _warnings(found: Sequence[Comparison], decision: Decision) -> Iterator[RenderableType]:
    """Each is given once, with the comparisons that it bears on unless that is all of them."""
    warnings = dict.fromkeys(name for each in found for name in each.warnings)
    if warnings:
        yield Text()
    labelled = list(zip(pair_names(found).values, found, strict=True))
    for name in warnings:
        group = [(label, each) for label, each in labelled if name in each.warnings]
        labels, comparisons = zip(*group, strict=True)
        scope = f" ({', '.join(labels)})" if len(group) < len(found) else ""
        yield Paragraph(f"! {name}{scope}: {explain_once(name, comparisons, decision)}", "yellow")


def _tables(
    arms: Sequence[ArmResult], found: Sequence[Comparison], omnibus: float | None
) -> Iterator[RenderableType]:
    table, same = arm_table(arms)
    yield table
    if same:
        yield Paragraph(f"In every arm: {', '.join(same)}.")
    if omnibus is not None and len(arms) > 2:
        yield Paragraph(f"Any difference among the arms: p {p_value(omnibus)}.")
    if found:
        yield comparison_table(found, any(arm.harmful for arm in arms))
        yield from _noise(found)


def _noise(found: Sequence[Comparison]) -> Iterator[RenderableType]:
    shares = []
    for name in ("reply", "action", "score"):
        changes: list[Change] = [getattr(each.influence, name) for each in found]
        if noise := _range([change.between_repeats for change in changes]):
            shares.append(f"{name} {_range([c.between_arms for c in changes]) or '–'} ({noise})")
    if shares:
        lead = "Cells that differ between arms (and between repeats, which is noise)"
        yield Paragraph(f"{lead}: {', '.join(shares)}.")


def _range(rates: Sequence[float | None]) -> str:
    known = sorted(rate for rate in rates if rate is not None)
    return " to ".join(dict.fromkeys(map(percent, known[:1] + known[-1:])))
