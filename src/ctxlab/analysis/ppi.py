"""People's mean difference, estimated from a judge's scores and a random sample of their labels.

This is PPI++ (prediction-powered inference) for a sample that is part of the judged units. The
last axis of an array is the units, with the labelled ones first, so a simulation can pass many
waves at once.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from ctxlab.analysis.intervals import ALPHA, TOLERANCE, Floats

FEWEST_LABELLED = 10
"""In independent tasks, unless every one is labelled."""

_FIRST_SHARE = 0.8
_FEW_ERRORS = 6


@dataclass(frozen=True)
class Estimate:
    mean: Floats
    residual_variance: Floats
    """Of a unit's label about the judge's prediction. More labels shrink its part in the error."""
    fixed_variance: Floats
    """Of the mean, from the wave's own choice of tasks. No labels shrink it."""
    leverage: Floats
    labelled: int

    @property
    def error(self) -> Floats:
        sampling = self.residual_variance * (1 / self.labelled + self.leverage)
        return np.sqrt(sampling + self.fixed_variance)

    def error_at(self, sizes: NDArray[np.intp]) -> Floats:
        """Return the standard error to expect from samples of these sizes."""
        return np.asarray(np.sqrt(self.residual_variance / sizes + self.fixed_variance))

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        half = stdtrit(self.labelled - 2, 1 - alpha / 2) * self.error
        return np.maximum(self.mean - half, -1), np.minimum(self.mean + half, 1)

    def p_below(self, value: float) -> Floats:
        """Return the one-sided p for the claim that the true mean is below `value`."""
        return np.asarray(stdtr(self.labelled - 2, (self.mean - value) / self.error))


def estimate(labels: Floats, judged: Floats, known: Floats | None = None) -> Estimate:
    """`known` is a part of each unit's difference that needs no label, and that both leave out."""
    size, units = labels.shape[-1], judged.shape[-1]
    own, centred = _centred(judged[..., :size]), _centred(labels)
    spread = (own**2).sum(-1)
    weight = np.clip((own * centred).sum(-1) / np.maximum(spread, TOLERANCE), 0, 1)
    residuals = centred - weight[..., None] * own
    predicted = weight[..., None] * judged + (0 if known is None else known)
    shift = judged.mean(-1) - judged[..., :size].mean(-1)
    covariance = (residuals * predicted[..., :size]).mean(-1)
    mean = labels.mean(-1) + weight * shift + (0 if known is None else known.mean(-1))
    return Estimate(
        mean=np.clip(mean, -1, 1),
        residual_variance=_padded((residuals**2).sum(-1)) / (size - 2),
        fixed_variance=np.maximum(predicted.var(-1, ddof=1) + 2 * covariance, 0) / units,
        leverage=np.where(weight > 0, shift**2 / np.maximum(spread, TOLERANCE), 0),
        labelled=size,
    )


def sample_alpha(number: int, whole: bool = False, alpha: float = ALPHA) -> float:
    """Return what a wave's sample may spend: 4% for the first, then 0.5%, 0.25% and so on.

    The shares add up to `alpha`, so any sample may be the last. One of the `whole` wave cannot be
    enlarged, and takes all that is left.
    """
    left = 1 if number == 1 else (1 - _FIRST_SHARE) / 2 ** (number - 2)
    return alpha * left * (1 if whole else _FIRST_SHARE if number == 1 else 0.5)


def _padded(squares: Floats) -> Floats:
    """Add one error of a whole point, and up to two where few were seen.

    A sample may hold none of a judge's rare errors. With one alone, coverage then falls short.
    """
    return squares + np.maximum(1, 2 - squares / _FEW_ERRORS)


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(-1, keepdims=True))
