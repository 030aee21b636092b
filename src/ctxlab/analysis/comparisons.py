"""One reader's comparisons: each pair's verdict, and everything reported beside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np

from ctxlab.analysis import checks
from ctxlab.analysis.correction import Correction
from ctxlab.analysis.cost import costs
from ctxlab.analysis.grid import Grid, Pair
from ctxlab.analysis.influence import influence, tasks_changed
from ctxlab.analysis.intervals import ALPHA, TOLERANCE, bootstrap, padded_t, tost
from ctxlab.analysis.named_checks import CheckScores
from ctxlab.analysis.pairs import declared_identical
from ctxlab.analysis.permutation import sign_flip
from ctxlab.analysis.results import CheckComparison, Comparison, Harm, Stop, WarningName
from ctxlab.analysis.verdict import (
    Judgement,
    Paired,
    Verdict,
    could_hide_loss,
    judge,
    units_to_settle,
    withhold,
)
from ctxlab.core.design import ArmRole, Design

_REVERSED: dict[Verdict, Verdict] = {"helped": "harmed", "harmed": "helped"}


@dataclass(frozen=True)
class Evidence:
    """The cells that one reader's verdicts rest on, and the rule that they are held to."""

    reader: str
    grid: Grid
    design: Design
    pairs: dict[Pair, ArmRole]
    alpha: float
    stopped: Stop | None = None

    @property
    def family(self) -> list[Pair]:
        return [pair for pair, role in self.pairs.items() if role == "arm"]

    @cached_property
    def correction(self) -> Correction:
        return Correction(self.grid, self.design, self.pairs, self.alpha)

    @cached_property
    def face_value(self) -> dict[Pair, Judgement]:
        """Each pair's verdict on the scores as they stand."""
        return _judge_all(self, self.grid.paired)


def verdicts(evidence: Evidence) -> dict[Pair, tuple[Judgement, list[WarningName]]]:
    """Each pair's verdict on the score, with the warnings that withheld it."""
    judged = {}
    for pair, found in evidence.correction.judgements(evidence.face_value).items():
        fatal = _fatal(evidence, pair, checks.claim(found))
        judgement = (
            found if checks.VOIDS_NO_WORSE.isdisjoint(fatal) else replace(found, no_worse=False)
        )
        if evidence.design.rule == 1:  # it doubted verdicts alone
            fatal = _fatal(evidence, pair, judgement.verdict)
        judged[pair] = (withhold(judgement) if fatal else judgement, fatal)
    return judged


def _fatal(evidence: Evidence, pair: Pair, verdict: Verdict) -> list[WarningName]:
    alpha, grid = _strictest_alpha(evidence, pair), evidence.correction.grid_for(pair)
    return checks.fatal_warnings(grid, evidence.design, pair, verdict, alpha)


def _strictest_alpha(evidence: Evidence, pair: Pair) -> float:
    return evidence.alpha / (len(evidence.family) if pair in evidence.family else 1)


def compare(evidence: Evidence, frozen: dict[Pair, ArmRole]) -> list[Comparison]:
    shared = checks.reader_warnings(evidence.grid, evidence.design)
    if evidence.pairs != frozen:
        shared.append("after_the_fact")
    harms, judged = _harms(evidence), verdicts(evidence)
    named = check_verdicts(evidence, {pair: fatal for pair, (_, fatal) in judged.items()})
    return [
        _comparison(evidence, pair, judgement, harms.get(pair), named[pair], fatal + shared)
        for pair, (judgement, fatal) in judged.items()
    ]


def check_verdicts(
    evidence: Evidence, fatal: dict[Pair, list[WarningName]]
) -> dict[Pair, list[CheckComparison]]:
    """Each pair's verdicts on the named checks, which share the error rate equally (Bonferroni).

    Holm's steps would correct only `helped` and `harmed`. This corrects `no_effect` too.
    """
    found: dict[Pair, list[CheckComparison]] = {pair: [] for pair in evidence.pairs}
    for check in evidence.design.checks:
        share = replace(evidence, alpha=evidence.alpha / len(evidence.design.checks))
        scores = CheckScores(evidence.grid, check)
        for pair, judgement in _judge_all(share, scores.paired).items():
            unchecked = check.name in evidence.design.unchecked_checks
            own = withhold(judgement) if unchecked else judgement
            found[pair].append(scores.comparison(pair, own, fatal[pair]))
    return found


def _judge_all(evidence: Evidence, paired: Callable[[Pair], Paired]) -> dict[Pair, Judgement]:
    margin, seed = evidence.design.decision.margin, evidence.design.seed
    alone = [[pair] for pair in evidence.pairs if pair not in evidence.family]
    judged: dict[Pair, Judgement] = {}
    for family in (evidence.family, *alone):
        members = [paired(pair) for pair in family]
        judgements = judge(members, margin, evidence.alpha, seed, evidence.design.rule)
        judged.update(zip(family, judgements, strict=True))
    return {pair: judged[pair] for pair in evidence.pairs}


def _harms(evidence: Evidence) -> dict[Pair, Harm]:
    if not evidence.grid.can_harm.any():
        return {}
    return {
        pair: Harm(
            difference=float(observed.mean()),
            interval=judgement.interval,
            p=judgement.p,
            verdict=_REVERSED.get(judgement.verdict, judgement.verdict),
        )
        for pair, judgement in _judge_all(evidence, evidence.grid.paired_harm).items()
        if len(observed := evidence.grid.paired_harm(pair).observed)
    }


def _comparison(
    evidence: Evidence,
    pair: Pair,
    judgement: Judgement,
    harm: Harm | None,
    named: list[CheckComparison],
    warnings: list[WarningName],
) -> Comparison:
    grid, design, paired = evidence.grid, evidence.design, evidence.grid.paired(pair)
    margin, units, by_task = design.decision.margin, paired.observed, grid.differences(pair)
    compared = ~np.isnan(by_task)
    tasks = int(compared.sum())
    doubted = checks.VOIDS_NO_WORSE.intersection(warnings)
    more_harm = harm is not None and harm.verdict == "harmed"
    check_harmed = any(check.verdict == "harmed" for check in named)
    within = judgement.interval[0] > -margin
    held = (
        (judgement.no_worse if design.rule > 1 else within) and not more_harm and not check_harmed
    )
    spent = costs(grid, pair, design, evidence.alpha, held and not doubted)
    open_question = judgement.verdict == "inconclusive" and checks.FATAL.isdisjoint(warnings)
    comparison = Comparison(
        reader=evidence.reader,
        baseline=pair[0],
        condition=pair[1],
        role=evidence.pairs[pair],
        tasks=tasks,
        units=len(units),
        missing=sum(int(grid.scores[arm].missing[grid.planned(pair)].sum()) for arm in pair),
        difference=float(units.mean()) if tasks else None,
        interval=judgement.interval,
        p=judgement.p,
        verdict=judgement.verdict,
        no_worse=judgement.no_worse,
        observed_interval=padded_t(units),
        observed_p=sign_flip(units, design.seed),
        bootstrap=None if evidence.stopped else bootstrap(units, design.seed),
        tost_p=min(1.0, max(tost(case, margin) for case in paired.cases) * ALPHA / evidence.alpha),
        bounds=tuple(float(case.mean()) for case in paired.extremes) or None,
        tasks_to_settle=_tasks_to_settle(evidence, pair, paired, tasks) if open_question else None,
        stopped=evidence.stopped,
        improved=int((by_task > TOLERANCE).sum()),
        degraded=int((by_task < -TOLERANCE).sum()),
        unchanged=int((np.abs(by_task) <= TOLERANCE).sum()),
        baseline_solved=int((grid.scores[pair[0]].mean[compared] >= 1 - TOLERANCE).sum()),
        identical_tasks=checks.identical_tasks(grid, design, pair),
        reply_changed=tasks_changed(grid, pair, "reply_digest"),
        action_changed=tasks_changed(grid, pair, "action"),
        influence=influence(grid, pair),
        harm=harm,
        token_ratio=spent.tokens.ratio if spent.tokens else None,
        costs=spent,
        warnings=(),
        checks=tuple(named),
    )
    moved = judgement.verdict in ("helped", "harmed")
    evident: dict[WarningName, bool] = {
        "missing_cells": comparison.missing > 0,
        "more_harm": more_harm,
        "check_harmed": check_harmed,
        "below_margin": moved and abs(comparison.difference or 0) < margin - TOLERANCE,
        "near_margin": within and not doubted and could_hide_loss(paired, margin, evidence.alpha),
        "partly_identical": 0 < comparison.identical_tasks < tasks,
        "baseline_solves": comparison.baseline_solved > 0,
    }
    names = [*warnings, *filter(evident.get, evident), *checks.pair_warnings(grid, pair)]
    comparison = comparison.model_copy(update={"warnings": tuple(dict.fromkeys(names))})
    return evidence.correction.applied(comparison, evidence.face_value[pair])


def _tasks_to_settle(evidence: Evidence, pair: Pair, paired: Paired, tasks: int) -> int | None:
    margin = evidence.design.decision.margin
    alpha, seed, rule = _strictest_alpha(evidence, pair), evidence.design.seed, evidence.design.rule
    if rule > 1 and declared_identical(evidence.design, pair):  # there is nothing to settle
        return None
    if paired.extremes:
        (scored_alone,) = judge([Paired(paired.observed)], margin, alpha, seed, rule)
        if scored_alone.verdict != "inconclusive":
            return None
    units = units_to_settle(paired.observed, margin, alpha, rule)
    if units is None or units <= len(paired.cases[-1]):  # it lacks cells, and not tasks
        return None
    return ceil(units * tasks / len(paired.observed))
