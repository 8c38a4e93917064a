"""Losses, for `likelihoods.FromLoss` and as cross-validation scores.

Call one as `loss(y, f)` for each row's loss. A regression loss is a function of the residual
r = f - y. A classification loss is a function of the margin m = y f, where y is -1 or +1 (0 also
counts as -1) and f is a score; `cost` multiplies the loss of the positive class.

Examples
--------
>>> from bayesfit import losses
>>> losses.Huber(delta=1)([0, 0], [0.5, 3])
array([0.125, 2.5  ])
>>> losses.Hinge(cost=2)([1, -1], [0.5, 0.5])
array([1. , 1.5])
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayesfit._errors import DataError, ModelError, show
from bayesfit._numeric import Array, quietly

__all__ = [
    "Absolute",
    "CrossEntropy",
    "EpsilonInsensitive",
    "Exponential",
    "Hinge",
    "Huber",
    "HuberisedSquaredHinge",
    "Logistic",
    "Loss",
    "Misclassification",
    "Squared",
    "SquaredHinge",
]

Derivatives = tuple[Array, Array, Array]
LOSS_VARIANCE = 0.5
"""A loss counts in full as a negative log likelihood, as r² does for noise of this variance."""


@dataclass(frozen=True)
class Loss:
    """A function of one argument, the residual or the margin. A new loss defines `shape`."""

    classifies: ClassVar[bool] = False
    vanishes_at_infinity: ClassVar[bool] = False
    """True if the loss only tends to zero, so that separable data has no finite minimiser."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            real = isinstance(value, int | float | np.number)
            if not real or not (0 < value < np.inf or (name == "epsilon" and value == 0)):
                raise ModelError(
                    f"{type(self).__name__}'s {name} must be above 0, not {show(value)}."
                )

    def shape(self, t: Array) -> Derivatives:
        """The value and its first two derivatives, at the residual or margin t."""
        value, slope = np.zeros((2, *np.shape(t)))
        for sign, offset in self.hinges:
            value, slope = (
                value + np.maximum(sign * t + offset, 0),
                slope + sign * (sign * t + offset > 0),
            )
        return value, slope, np.zeros(np.shape(t))

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        """For a kinked loss, the (sign, offset) of its terms max(0, sign * t + offset)."""
        return ()

    def argument(self, y: Array, f: Array) -> tuple[Array, Array, Array]:
        """t, its derivative in f, and the row's weight."""
        return f - y, 1.0, 1.0

    def terms(self, y: Array, f: Array) -> Derivatives:
        """The loss and its first two derivatives in f."""
        t, direction, weight = self.argument(y, f)
        value, slope, curvature = self.shape(t)
        return weight * value, weight * direction * slope, weight * curvature

    def value(self, y: Any, f: Any) -> Array:
        """Each row's loss."""
        return self._checked_terms(y, f)[0]

    __call__ = value

    def gradient(self, y: Any, f: Any) -> Array:
        """Each row's derivative in f; at a kink, a subgradient."""
        return self._checked_terms(y, f)[1]

    def hessian(self, y: Any, f: Any) -> Array:
        """Each row's second derivative in f."""
        return self._checked_terms(y, f)[2]

    @quietly
    def _checked_terms(self, y: Any, f: Any) -> Derivatives:
        y, f = np.asarray(y, dtype=float), np.asarray(f, dtype=float)
        if y.size > 1 and f.size > 1 and y.shape != f.shape:
            raise DataError(f"y has shape {y.shape}, but the predictions have shape {f.shape}.")
        if self.classifies and (wrong := ~np.isin(y, (-1, 0, 1))).any():
            raise DataError(f"A class must be -1/+1 or 0/1, not {show(y[wrong][0])}.")
        return self.terms(y, self._scores(y, f))

    def _scores(self, y: Array, f: Array) -> Array:
        """The caller's predictions, as the f that the loss is defined on."""
        return f


@dataclass(frozen=True)
class Squared(Loss):
    """r^2."""

    def shape(self, t: Array) -> Derivatives:
        return t * t, 2 * t, np.full(np.shape(t), 2.0)


@dataclass(frozen=True)
class Absolute(Loss):
    """|r|."""

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        return (1, 0), (-1, 0)


@dataclass(frozen=True)
class Huber(Loss):
    """r^2 / 2 where |r| < delta, and delta (|r| - delta / 2) beyond."""

    delta: float = 1.0

    def shape(self, t: Array) -> Derivatives:
        slope = np.clip(t, -self.delta, self.delta)
        return slope * (t - slope / 2), slope, 1.0 * (abs(t) < self.delta)


@dataclass(frozen=True)
class EpsilonInsensitive(Loss):
    """max(0, |r| - epsilon)."""

    epsilon: float

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        return (1, -self.epsilon), (-1, -self.epsilon)


@dataclass(frozen=True)
class _Margin(Loss):
    cost: float = 1.0
    classifies = True

    def argument(self, y: Array, f: Array) -> tuple[Array, Array, Array]:
        sign = np.where(y > 0, 1.0, -1.0)
        return sign * f, sign, 1.0 if self.cost == 1 else np.where(y > 0, self.cost, 1.0)

    def _scores(self, y: Array, f: Array) -> Array:
        if _are_labels(y, f) and np.ptp(f) > 0 and (y == 0).any():
            raise DataError(
                f"{type(self).__name__} takes scores, whose sign is the class, and these look like "
                "labels. For labels use Misclassification. If they are scores, code y as -1 and +1."
            )
        return f


def _are_labels(y: Array, f: Array) -> bool:
    """Whether the predictions are 0 and 1, in the coding of the classes."""
    return bool(f.size and np.isin(f, (0, 1)).all() and not (y == -1).any())


@dataclass(frozen=True)
class Logistic(_Margin):
    """ln(1 + e^-m)."""

    vanishes_at_infinity = True

    def shape(self, t: Array) -> Derivatives:
        wrong = special.expit(-t)
        return np.logaddexp(0, -t), -wrong, wrong * special.expit(t)


@dataclass(frozen=True)
class CrossEntropy(Logistic):
    """-ln of the probability given to the true class.

    Call it with probabilities: of the positive class, or a column for each class with y the
    column's number. `FromLoss` makes its scores probabilities by the logistic function.
    """

    def _scores(self, y: Array, f: Array) -> Array:
        return f

    @quietly
    def _checked_terms(self, y: Any, f: Any) -> Derivatives:
        y, p = np.asarray(y), np.asarray(f, dtype=float)
        if (wrong := ~((p >= 0) & (p <= 1))).any():
            raise DataError(f"CrossEntropy takes probabilities, not {show(p[wrong][0])}.")
        if p.ndim == 2:
            truth = y if y.ndim == 2 else y[:, None] == np.arange(p.shape[1])
            if not truth.any(1).all():
                raise DataError(
                    f"A class must be a column's number, not {show(y[~truth.any(1)][0])}."
                )
            weight = 1 + (self.cost - 1) * truth[:, 1:] if p.shape[1] == 2 else 1.0
            slope = -weight * np.where(truth, truth / p, 0)
            return -(weight * special.xlogy(truth, p)).sum(1), slope, np.where(truth, -slope / p, 0)
        super()._checked_terms(y, p)
        _, sign, weight = self.argument(y, p)
        given = np.where(sign > 0, p, 1 - p)
        return -weight * np.log(given), -weight * sign / given, weight / given**2


@dataclass(frozen=True)
class Exponential(_Margin):
    """e^-m."""

    vanishes_at_infinity = True

    def shape(self, t: Array) -> Derivatives:
        value = np.exp(-t)
        return value, -value, value


@dataclass(frozen=True)
class Hinge(_Margin):
    """max(0, 1 - m)."""

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        return ((-1, 1),)


@dataclass(frozen=True)
class SquaredHinge(_Margin):
    """max(0, 1 - m)^2."""

    def shape(self, t: Array) -> Derivatives:
        short = np.maximum(1 - t, 0)
        return short * short, -2 * short, 2.0 * (t < 1)


@dataclass(frozen=True)
class HuberisedSquaredHinge(_Margin):
    """-4m where m <= -1, and the squared hinge elsewhere."""

    def shape(self, t: Array) -> Derivatives:
        short = np.clip(1 - t, 0, 2)
        return np.where(t <= -1, -4 * t, short * short), -2 * short, 2.0 * (abs(t) < 1)


@dataclass(frozen=True)
class Misclassification(_Margin):
    """0 if right, 1 for a false positive, `cost` for a false negative.

    The predictions are labels in the coding of y, or scores, of which 0 counts as positive. It is
    for scoring: its gradient is zero, so nothing can be fitted with it.
    """

    def _scores(self, y: Array, f: Array) -> Array:
        if _are_labels(y, f):
            return 2 * f - 1
        if y.ndim and f.size and ((f >= 0) & (f <= 1)).all() and not (y == -1).any():
            raise DataError(
                "The predictions all lie between 0 and 1. Pass labels: p > 0.5 if they are "
                "probabilities, or f >= 0 if they are scores."
            )
        return f

    def terms(self, y: Array, f: Array) -> Derivatives:
        wrong = self.argument(y, f)[2] * ((y > 0) != (f >= 0)) * 1.0
        return wrong, 0 * wrong, 0 * wrong
