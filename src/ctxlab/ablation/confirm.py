"""Verdicts on the suspects, from fresh pairs of calls that differ in one item.

The search chose the tasks, so each pair has bytes that its task was never sent: at temperature 0
a fluke would come again. Pairs are added until a sequential test settles. A file too short for new
bytes is tested once, on all tasks, by the usual rule.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from ctxlab.ablation.betting import anytime_interval, anytime_p
from ctxlab.ablation.findings import Confirmation
from ctxlab.ablation.history import HARM, SCORE, History, Kept, Scores
from ctxlab.ablation.subject import Subject, Subsets
from ctxlab.ablation.suspects import Suspect
from ctxlab.analysis.intervals import ALPHA, Interval
from ctxlab.analysis.permutation import holm
from ctxlab.analysis.verdict import Paired, judge

Ask = Callable[[Subsets], Mapping[tuple[str, str], Scores]]
"""Makes new calls, and returns their scores by task and condition."""

MOST_ROUNDS = 4
MOST_TASKS = 10
"""For each suspect."""
_TRIES = 40


@dataclass
class _Test:
    suspect: Suspect
    tasks: Sequence[str]
    sequential: bool = True
    open: bool = True
    removed: list[tuple[str, float]] = field(default_factory=list)
    restored: list[tuple[str, float]] = field(default_factory=list)
    """Both have a task and a difference for each pair. The suspect's direction is positive."""

    @property
    def sign(self) -> int:
        return 1 if self.suspect.direction == "helps" else -1

    @property
    def arms(self) -> list[str]:
        item, measure = self.suspect.item, self.suspect.measure
        name = item if measure == SCORE else f"{item} ({measure})"
        return [f"{arm} {name}" for arm in ("without", "with", "restored")]

    def record(self, task: str, scores: Sequence[Scores]) -> None:
        """An unknown score takes the value that least favours the suspect."""
        measure, worst = self.suspect.measure, float(self.sign < 0)
        without = scores[0].get(measure, 1 - worst)
        for pairs, with_it in zip((self.removed, self.restored), scores[1:], strict=True):
            pairs.append((task, self.sign * (with_it.get(measure, worst) - without)))


class Confirmer:
    def __init__(
        self, subject: Subject, histories: Mapping[str, History], suspects: Sequence[Suspect]
    ) -> None:
        self._subject, self._histories = subject, histories
        self._rng = random.Random(f"confirm {subject.plan.design.seed}")
        chosen = [s for s in suspects if s.is_widespread(lambda task: subject.tasks[task].unit)]
        self._tests = [_Test(each, each.tasks[:MOST_TASKS]) for each in chosen]
        self._harmful = {each.item for each in chosen if each.direction == "harms"}
        self._planned: set[tuple[str, Kept]] = set()
        self._causes: dict[str, set[str]] = defaultdict(set)
        for suspect in suspects:
            for task in suspect.effects:
                self._causes[task].add(suspect.item)

    def run(self, ask: Ask) -> dict[tuple[str, str], Confirmation]:
        """Return the result for each item and measure that was tested."""
        for _ in range(MOST_ROUNDS):
            due = [(it, rests) for it in self._tests if it.open and (rests := self._rests(it))]
            if not due:
                break
            subsets = {
                arm: {task: rest | {test.suspect.item} if at else rest for task, rest in by.items()}
                for test, by in due
                for at, arm in enumerate(test.arms)
            }
            scores = ask(subsets)
            for test, rests in due:
                for task in rests:
                    test.record(task, [scores[task, arm] for arm in test.arms])
            for test, p in zip(self._tests, self._adjusted(), strict=True):
                promising = sum(difference for _, difference in test.removed) > 0
                test.open &= test.sequential and promising and p >= ALPHA
        return {
            (test.suspect.item, test.suspect.measure): self._result(test, p)
            for test, p in zip(self._tests, self._adjusted(), strict=True)
        }

    def _rests(self, test: _Test) -> dict[str, Kept]:
        """Return, by task, the bundle that the next pair adds the item to."""
        suspect = test.suspect
        rests = {
            task: rest
            for task in test.tasks
            if (rest := next(self._new_rests(suspect, task), None)) is not None
        }
        if len(rests) == len(test.tasks):
            self._planned |= {(t, r) for t, rest in rests.items() for r in _pair(rest, suspect)}
            return rests
        if test.removed:
            return {}
        test.sequential = False
        test.tasks = [
            task
            for task, history in self._histories.items()
            if suspect.item in history.whole and suspect.measure in history.measures
        ]
        return dict.fromkeys(test.tasks, self._rest(suspect, *suspect.company))

    def _rest(self, suspect: Suspect, needs: Kept, unless: Kept) -> Kept:
        """The whole, less the item, what harms, and what stands in for it."""
        return ((self._subject.whole - self._harmful) | needs) - unless - {suspect.item}

    def _new_rests(self, suspect: Suspect, task: str) -> Iterator[Kept]:
        """Leave out as few items with no effect on the task as it takes to make the bytes new."""
        history, effect = self._histories[task], suspect.effects[task]
        rest = self._rest(suspect, effect.needs, effect.unless) & history.whole
        idle = sorted(rest - self._causes[task] - effect.needs)
        for attempt in range(_TRIES):
            less = rest.difference(self._rng.sample(idle, min(len(idle), (attempt + 7) // 8)))
            pair = _pair(less, suspect)
            if not any(kept in history.asked or (task, kept) in self._planned for kept in pair):
                yield less

    def _adjusted(self) -> list[float]:
        return list(holm([self._judged(test, test.removed)[0] for test in self._tests]))

    def _judged(self, test: _Test, pairs: Sequence[tuple[str, float]]) -> tuple[float, Interval]:
        if test.sequential:
            differences = np.array([difference for _, difference in pairs])
            return anytime_p(differences), anytime_interval(differences)
        by_unit = defaultdict(list)
        for task, difference in pairs:
            by_unit[self._subject.tasks[task].unit].append(difference)
        units = np.array([fmean(each) for each in by_unit.values()])
        design = self._subject.plan.design
        (found,) = judge([Paired(units)], design.decision.margin, ALPHA, design.seed, design.rule)
        return found.p if found.verdict == "helped" else 1.0, found.interval

    def _result(self, test: _Test, p: float) -> Confirmation:
        """Differences are reported as with the item minus without it, and for harm as its rate."""
        sign = -test.sign if test.suspect.measure == HARM else test.sign
        low, high = sorted(sign * end for end in self._judged(test, test.removed)[1])
        return Confirmation(
            verdict="inconclusive" if p >= ALPHA else "helped" if test.sign > 0 else "harmed",
            difference=sign * fmean(difference for _, difference in test.removed),
            interval=(low, high),
            p=p,
            restored=p < ALPHA and self._judged(test, test.restored)[0] < ALPHA,
            tasks=len(test.tasks),
            pairs=len(test.removed),
        )


def _pair(rest: Kept, suspect: Suspect) -> tuple[Kept, Kept]:
    return rest, rest | {suspect.item}
