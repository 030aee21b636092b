"""An ablation from start to end: is there anything to explain, search, confirm, propose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import pandas as pd

from ctxlab.ablation.findings import Ablation, Confirmation, ItemFinding, Proposal, Rung
from ctxlab.ablation.rungs import rungs_from_replies
from ctxlab.ablation.search import Probes, search
from ctxlab.ablation.subject import Subject, Subsets
from ctxlab.ablation.suspects import Suspect, contrasts, find_suspects, worth_keeping
from ctxlab.ablation.trace import Kept, Trace
from ctxlab.analysis.findings import analyse
from ctxlab.analysis.results import Comparison
from ctxlab.bundles.sections import frame_of
from ctxlab.core.design import ArmRole, Design
from ctxlab.experiment.plan import Plan

RunWave = Callable[[Plan, bool], pd.DataFrame]
"""Runs a plan and returns its cells, with their replies. If the flag is set, every call must be a
new one. The first wave is the parent of the others."""

FEWEST_UNITS = 6
"""With fewer that differ, a sign-flip p cannot fall below 0.05."""
NOISY_REPEATS = 5

Pair = tuple[str, str]


def ablate(subject: Subject, run: RunWave) -> Ablation:
    waves = _Waves(subject, run)
    first, traces = _begin(waves)
    differing = sum(trace.ends_differ for trace in traces.values())
    if differing:
        search(traces, waves.ask)
    suspects = find_suspects(traces)
    unexplained = tuple(task for task, trace in traces.items() if not trace.explained)
    noisy = any(trace.noisy for trace in traces.values())
    # Each item in the family raises the bar for the others, so only those with a chance join it.
    # A search that slipped or ran out has missed some of an item's tasks.
    fewest = FEWEST_UNITS // 2 if noisy or unexplained else FEWEST_UNITS
    chosen = [item for item, found in suspects.items() if _lead(subject, found) >= fewest]
    repeats = NOISY_REPEATS if noisy else 1
    needed = _kept(subject, suspects, {}) | suspects.keys()
    arms = contrasts(chosen, traces, [item for item in subject.items if item not in needed])
    confirmed = _confirm(waves, dict(zip(chosen, arms, strict=True)), repeats) if chosen else {}
    kept = _kept(subject, suspects, confirmed) if differing else subject.whole
    rungs = rungs_from_replies(subject, first)
    return Ablation(
        condition=subject.condition,
        reader=subject.reader,
        tasks=len(traces),
        differing=differing,
        unexplained=unexplained,
        noisy=noisy,
        one_bundle=subject.shared is not None,
        counted_by=subject.counted_by,
        items=tuple(
            _finding(subject, item, suspects, confirmed.get(item), rungs[item], item in kept)
            for item in subject.items
        ),
        proposal=_propose(waves, kept, repeats) if kept != subject.whole else None,
    )


@dataclass
class _Waves:
    subject: Subject
    run: RunWave
    number: int = 0

    def explore(self, step: str, subsets: Subsets, role: ArmRole = "arm") -> pd.DataFrame:
        self.number += 1
        return self.run(self.subject.wave(self.number - 1, step, subsets, role=role), False)

    def test(
        self, step: str, arms: Mapping[str, Kept], compare: Sequence[Pair], repeats: int
    ) -> tuple[pd.DataFrame, Design]:
        subsets = {name: self.subject.everywhere(kept) for name, kept in arms.items()}
        plan = self.subject.wave(self.number, step, subsets, compare, repeats)
        self.number += 1
        return self.run(plan, True), plan.design

    def ask(self, probes: Probes) -> dict[str, list[float]]:
        """The nth probes of all tasks make one condition, so that they share one canary."""
        names = [f"probe-{n + 1}" for n in range(max(map(len, probes.values())))]
        subsets = {
            name: {task: due[n] for task, due in probes.items() if n < len(due)}
            for n, name in enumerate(names)
        }
        scores = _scores(self.explore(f"search-{self.number}", subsets, "probe"))
        return {t: [scores[t, name] for name in names[: len(due)]] for t, due in probes.items()}


def _scores(cells: pd.DataFrame) -> dict[Pair, float]:
    """By task and condition. To the search, but not to a verdict, a cut-off reply scores 0."""
    means = cells.fillna({"score": 0}).groupby(["task", "condition"])["score"].mean()
    return dict(zip(means.index, map(float, means), strict=True))


def _begin(waves: _Waves) -> tuple[pd.DataFrame, dict[str, Trace]]:
    subject = waves.subject
    ends = {_free_name(subject, "none"): frozenset[str](), subject.condition: subject.whole}
    cells = waves.explore("ablation", {name: subject.everywhere(k) for name, k in ends.items()})
    scores, traces = _scores(cells), {}
    # In the wave's shuffled order, since neighbours in a task file tend to rest on the same items.
    for task in cells["task"].unique():
        if not subject.tasks[task].control and (items := subject.editors[task].ids):
            traces[task] = trace = Trace(items, subject.plan.design.decision.margin)
            for name, kept in ends.items():
                trace.record(kept & trace.whole, scores[task, name])
    return cells, traces


def _free_name(subject: Subject, name: str) -> str:
    return f"{name}-2" if name == subject.condition else name


def _lead(subject: Subject, found: Suspect) -> int:
    helps, harms = ({subject.tasks[t].unit for t in each} for each in (found.helps, found.harms))
    return abs(len(helps) - len(harms))


def _confirm(
    waves: _Waves, items: Mapping[str, tuple[Kept, Kept]], repeats: int
) -> dict[str, Confirmation]:
    """Items that are tested against the same bundle share its arm."""
    names: dict[Kept, str] = {}
    copies: dict[Kept, str] = {}
    removal, restoration = [], []
    for item, (without, with_it) in items.items():
        removed = names.setdefault(without, f"without {item}")
        removal.append((removed, names.setdefault(with_it, f"with {item}")))
        restoration.append((removed, copies.setdefault(with_it, f"restored {item}")))
    arms = {name: kept for each in (names, copies) for kept, name in each.items()}
    cells, design = waves.test("confirm", arms, removal, repeats)
    firsts, seconds = (_judged(cells, design, pairs) for pairs in (removal, restoration))
    return {
        item: Confirmation(
            verdict=first.verdict,
            difference=first.difference,
            interval=first.interval,
            p=first.p,
            restored=first.verdict == second.verdict in ("helped", "harmed"),
        )
        for item, first, second in zip(items, firsts, seconds, strict=True)
    }


def _judged(cells: pd.DataFrame, design: Design, pairs: Sequence[Pair]) -> Sequence[Comparison]:
    decision = design.decision.model_copy(update={"compare": tuple(pairs)})
    return analyse(cells, design.model_copy(update={"decision": decision})).comparisons


def _kept(
    subject: Subject, suspects: Mapping[str, Suspect], confirmed: Mapping[str, Confirmation]
) -> Kept:
    helped = {item for item, found in confirmed.items() if found.verdict == "helped"}
    harmed = {item for item, found in confirmed.items() if found.verdict == "harmed"}
    kept = (worth_keeping(suspects) | helped) - harmed
    if subject.shared and subject.shared.is_plain:
        kept |= frame_of(subject.shared.ids, kept) - suspects.keys()
    return kept


def _propose(waves: _Waves, kept: Kept, repeats: int) -> Proposal:
    subject = waves.subject
    arms = {subject.condition: subject.whole, _free_name(subject, "proposed"): kept}
    cells, design = waves.test("proposal", arms, (), repeats)
    original, tokens = (
        round(fmean(subject.count(each.keep(ids).render) for each in subject.editors.values()))
        for ids in arms.values()
    )
    (comparison,) = analyse(cells, design).comparisons
    return Proposal(tokens=tokens, original_tokens=original, comparison=comparison)


def _finding(
    subject: Subject,
    item: str,
    suspects: Mapping[str, Suspect],
    confirmation: Confirmation | None,
    rung: Rung,
    kept: bool,
) -> ItemFinding:
    found = suspects.get(item, Suspect((), (), frozenset(), frozenset()))
    alike = {name for name, other in suspects.items() if other.direction == found.direction}
    if confirmation and confirmation.verdict in ("helped", "harmed"):
        rung = "restoration" if confirmation.restored else "removal"
    texts = [part.text for part in subject.items[item]]
    return ItemFinding(
        id=item,
        text=texts[0] if len(set(texts)) == 1 else None,
        tokens=round(fmean(map(subject.count, texts))),
        rung=rung,
        direction=found.direction if item in suspects else None,
        helps=tuple(sorted(found.helps)),
        harms=tuple(sorted(found.harms)),
        needs=tuple(sorted(found.needs & alike)),
        stand_ins=tuple(sorted(found.unless & alike)),
        confirmation=confirmation,
        kept=kept,
    )
