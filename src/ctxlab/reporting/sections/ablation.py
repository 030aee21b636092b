"""What an ablation found, on its parent wave: each item, and the file annotated."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd
from duckdb import DuckDBPyConnection

from ctxlab.ablation.findings import TOPIC, Ablation, ItemFinding, Proposal
from ctxlab.core.design import Design
from ctxlab.reporting.section import Passage, Section, Table
from ctxlab.reporting.sentences import (
    counted,
    explain,
    p_value,
    points,
    saving_sentence,
    sentence,
    span,
)
from ctxlab.store.sections import call_counts, notes_on
from ctxlab.store.waves import Wave

NO_EFFECT = "no effect on these scores"
_TONES: dict[str, Literal["good", "bad"]] = {"helped": "good", "harmed": "bad"}


def build(
    db: DuckDBPyConnection, wave: Wave, cells: pd.DataFrame, design: Design
) -> Section | None:
    if not (notes := notes_on(db, wave.id, TOPIC)):
        return None
    if (content := notes[-1]) is None:
        unfinished = (
            "This ablation has not finished, so it names no item. If it was stopped, run "
            "`ctxlab ablate` again with --reuse."
        )
        return Section(TOPIC, "Ablation", None, [unfinished])
    found, spent = Ablation.model_validate_json(content), call_counts(db, wave.id)
    title, data = f"Ablation of {found.condition}", found.model_dump(mode="json") | spent
    if not found.differing:
        nothing = (
            f"All {counted(found.tasks, 'task')} scored alike with {found.condition} and without "
            f"it, to within the margin of {design.decision.margin * 100:g} points. So nothing can "
            "be attributed to any item, and nothing is proposed. Either no task needs this "
            "context, or one of its items cancels another."
        )
        return Section(TOPIC, title, data, [nothing])
    cost = (
        f"It took {counted(spent['calls'], 'call')} and {spent['canaries']:,} canaries, in "
        f"{counted(spent['waves'], 'wave')}."
    )
    return Section(
        TOPIC,
        title,
        data,
        [*_sentences(found, design), cost],
        [_table(found)],
        passages=[_passage(item, found) for item in found.items if found.one_bundle],
    )


def _sentences(found: Ablation, design: Design) -> Iterator[str]:
    yield (
        f"{found.differing:,} of {counted(found.tasks, 'task')} scored differently with "
        f"{found.condition} and without it. It has {counted(len(found.items), 'item')}."
    )
    confirmed = [item for item in found.items if item.confirmed]
    for item in confirmed:
        yield f'"{item.id}" {_finding(item, found)}.'
    if not confirmed:
        yield "No item's effect was confirmed."
    if unsettled := [item for item in found.items if item.direction and not item.confirmed]:
        yield (
            f"The search saw {counted(len(unsettled), 'item')} change a score without earning a "
            "verdict. That is a lead and no more: a verdict needs an item to matter on at least 6 "
            "independent tasks, and on more when several items are tested."
        )
    if found.unexplained:
        yield (
            f"On {counted(len(found.unexplained), 'task')} the search ran out before it could "
            "trace every change to an item, so an item with no effect seen may still have one."
        )
    if found.noisy:
        yield "The same bytes did not always get the same score, so an effect may have been missed."
    if found.proposal:
        yield from _proposal(found, found.proposal, design)
    else:
        yield "No item can be dropped, so nothing is proposed."


def _proposal(found: Ablation, proposal: Proposal, design: Design) -> Iterator[str]:
    dropped = [item for item in found.items if not item.kept]
    idle = sum(not item.direction for item in dropped)
    about = "about " * (found.counted_by == "estimate")
    yield (
        f"{proposal.file or 'The proposed bundle'} has {about}{proposal.tokens:,} tokens in place "
        f"of {proposal.original_tokens:,}. It drops {counted(len(dropped) - idle, 'item')} that "
        f"harmed or seemed to, and {idle:,} with no effect seen."
    )
    if idle:
        yield (
            f'"{NO_EFFECT.capitalize()}" is all that is known of those: they may matter to work '
            "that the tasks do not cover. Read what is dropped before you adopt it."
        )
    test = proposal.comparison
    yield (
        f"On fresh calls, {sentence(test, design.decision)} It did better on "
        f"{counted(test.improved, 'task')} and worse on {test.degraded:,}."
    )
    if saving := saving_sentence(test, design.decision):
        yield f"In that test, {saving}"
    yield "These are the tasks that chose it, so expect less on others."
    if test.degraded > test.improved or test.verdict == "harmed" or "more_harm" in test.warnings:
        yield "Do not adopt it as it stands: it drops something that the search did not find."
    for warning in test.warnings:
        if warning == "ceiling":  # the best that a good file's proposal can do, and no fault
            yield "Both scored at or near 100%, so only a loss could have shown."
        elif warning != "baseline_solves":
            yield explain(warning, [test], design.decision)


def _finding(item: ItemFinding, found: Ablation) -> str:
    test = item.confirmation
    if not test or test.difference is None:
        return _search_result(item, found)
    doubt = f"95% interval {span(test.interval)}, p {p_value(test.p)}"
    size = f"{points(test.difference)} points ({doubt})"
    if item.confirmed:
        return f"{test.verdict}: {size} on fresh calls{_dependencies(item)}"
    return (
        f"{_search_result(item, found)}; {test.verdict.replace('_', ' ')} on fresh calls, at {size}"
    )


def _search_result(item: ItemFinding, found: Ablation) -> str:
    if not item.direction:
        return "no effect seen, in a search that ran out" if found.unexplained else NO_EFFECT
    ways = (("help", item.helps), ("harm", item.harms))
    seen = " and ".join(f"{way} on {counted(len(tasks), 'task')}" for way, tasks in ways if tasks)
    return f"seemed to {seen}{_dependencies(item)}"


def _dependencies(item: ItemFinding) -> str:
    ties = (("only together with", item.needs), ("unless it is beside", item.stand_ins))
    return "".join(
        f", {tie} " + ", ".join(f'"{name}"' for name in names) for tie, names in ties if names
    )


def _table(found: Ablation) -> Table:
    return Table(
        ("item", "tokens", "rung", "finding", "proposed"),
        [
            (
                item.id,
                f"{item.tokens:,}",
                item.rung,
                _finding(item, found),
                "kept" if item.kept else "dropped",
            )
            for item in found.items
        ],
    )


def _passage(item: ItemFinding, found: Ablation) -> Passage:
    finding, fate = _finding(item, found), "Kept" if item.kept else "Dropped"
    remark = (
        f"{finding[0].upper()}{finding[1:]}. {fate}; {counted(item.tokens, 'token')}; "
        f"rung: {item.rung}."
    )
    verdict = item.confirmation.verdict if item.confirmation else ""
    return Passage(item.text or "", remark, _TONES.get(verdict, "plain"))
