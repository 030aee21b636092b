"""The search over all tasks, in rounds. Each round is one wave, so the tasks move in step."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from ctxlab.ablation.beliefs import Belief, Effort, best_probes
from ctxlab.ablation.causes import DRAWS, Causes, Explanation, Noise
from ctxlab.ablation.history import History, Kept
from ctxlab.analysis.intervals import TOLERANCE, Floats

Probes = Mapping[str, list[Kept]]
"""By task."""

MOST_ROUNDS = 8
STEADY_EFFORT, NOISY_EFFORT = Effort(probes=2, worth=0.16), Effort(probes=4, worth=0.13)
NEW_CAUSES = 3.0
"""The prior weight, in tasks, of the items that no other task points to."""
LEAST_NOISE, NOISY, FIRST_NOISE, MOST_NOISE = 0.005, 0.035, 0.05, 0.3
_SHARING_STEPS = 5
_MOST_BORROWED = 8


class Search:
    """The tasks share evidence: what explains some of them is likelier to explain the others."""

    def __init__(self, histories: Mapping[str, History], seed: int) -> None:
        self.histories = histories
        self.beliefs: dict[str, dict[str, Belief]] = {}
        """By task and measure."""
        self._rng = np.random.default_rng(abs(seed))
        ids = dict.fromkeys(item for each in histories.values() for item in each.items)
        number = {item: at for at, item in enumerate(ids)}
        self._columns = {t: np.array([number[i] for i in h.items]) for t, h in histories.items()}
        self._chances = {task: np.zeros(len(each.items)) for task, each in histories.items()}
        self._totals = np.zeros(len(ids))
        self._noise: dict[str, Noise] = {}

    def run(self, ask: Callable[[Probes], None], rounds: int = MOST_ROUNDS) -> None:
        """`ask` makes the calls, and records them in the histories."""
        self._fit()
        for _ in range(rounds):
            noisy = any(noise.rate > NOISY for noise in self._noise.values())
            effort = NOISY_EFFORT if noisy else STEADY_EFFORT
            probes = {
                task: due
                for task, beliefs in self.beliefs.items()
                if (due := best_probes(list(beliefs.values()), effort, self._rng))
            }
            if not probes:
                return
            ask(probes)
            self._fit()

    def _fit(self) -> None:
        models = {task: self._models(task) for task in self.histories}
        for _ in range(_SHARING_STEPS):
            for task, by_measure in models.items():
                prior = self._prior(task)
                chances = np.max([each.chances(prior) for each in by_measure.values()], axis=0)
                self._totals[self._columns[task]] += chances - self._chances[task]
                self._chances[task] = chances
        for measure in sorted(
            {measure for by_measure in models.values() for measure in by_measure}
        ):
            self._draw(measure, {t: each[measure] for t, each in models.items() if measure in each})
        self._estimate_noise()

    def _draw(self, measure: str, models: Mapping[str, Causes]) -> None:
        """Draw once to see what explains each task, and again with that lent to the others."""
        likeliest = {task: self._belief(task, models[task], {}).likeliest() for task in models}
        totals: dict[tuple[tuple[str, ...], tuple[float, ...]], float] = defaultdict(float)
        for items, scores, share in likeliest.values():
            totals[items, scores] += share
        commonest = Counter(totals).most_common(_MOST_BORROWED)
        for task, causes in models.items():
            history, own, borrowed = self.histories[task], likeliest[task], {}
            for (items, scores), total in commonest:
                others = total - own[2] * (own[:2] == (items, scores))
                if others > TOLERANCE and history.whole.issuperset(items):
                    borrowed[tuple(map(history.items.index, items)), scores] = others / len(models)
            self.beliefs.setdefault(task, {})[measure] = self._belief(task, causes, borrowed)

    def _belief(self, task: str, causes: Causes, borrowed: Mapping[Explanation, float]) -> Belief:
        draws = causes.draw(self._prior(task), borrowed, self._rng)
        return Belief(self.histories[task], causes, list(draws))

    def _models(self, task: str) -> dict[str, Causes]:
        """A model is made again when its task has new calls, or the noise has changed much."""
        history, models = self.histories[task], {}
        for name in history.measures:
            held, values = history.arrays(name)
            noise = self._noise.get(name, Noise(FIRST_NOISE, history.step))
            old = self.beliefs.get(task, {}).get(name)
            if old and len(old.causes.values) == len(values) and noise.is_near(old.causes.noise):
                models[name] = old.causes
            else:
                models[name] = Causes(held, values, history.step, noise, self._prior(task))
        return models

    def _prior(self, task: str) -> Floats:
        others = self._totals[self._columns[task]] - self._chances[task]
        weights: Floats = others + NEW_CAUSES / len(others)
        return weights / float(weights.sum())

    def _estimate_noise(self) -> None:
        residuals = defaultdict(list)
        for beliefs in self.beliefs.values():
            for measure, belief in beliefs.items():
                residuals[measure].append(belief.residuals())
        step = next(iter(self.histories.values())).step
        for measure, each in residuals.items():
            if len(distances := np.concatenate(each)) >= DRAWS:
                width = min(1.0, max(step, 4 * float(distances.mean())))
                rate = float(np.minimum(1, distances / width).mean())
                self._noise[measure] = Noise(min(MOST_NOISE, max(LEAST_NOISE, rate)), width)
