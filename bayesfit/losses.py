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
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bayesfit._errors import DataError, ModelError, show
from bayesfit._numeric import FloatArray, Floats, quietly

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

Derivatives: TypeAlias = tuple[FloatArray, FloatArray, FloatArray]
"""A value, its first derivative and its second."""

LOSS_VARIANCE = 0.5
"""The noise variance that a loss implies when it is treated as a negative log likelihood.

A Gaussian's is r² / (2 * variance), which is the squared loss r² when the variance is 1/2.
"""


@dataclass(frozen=True)
class Loss:
    """The base of all losses: a function of one argument, the residual or the margin.

    To make a loss of the residual, subclass this and define `shape`, or `hinges` if it is
    piecewise linear. Its parameters are dataclass fields, and must be positive numbers.

    Examples
    --------
    >>> class LogCosh(Loss):
    ...     def shape(self, t):
    ...         return np.log(np.cosh(t)), np.tanh(t), 1 / np.cosh(t) ** 2
    >>> LogCosh()([0, 0], [0, 2]).round(3)
    array([0.   , 1.325])
    """

    classifies: ClassVar[bool] = False
    """True if y is a class, so that the argument is the margin."""
    vanishes_at_infinity: ClassVar[bool] = False
    """True if the loss only tends to zero, so that separable data has no finite minimiser."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not _is_valid_parameter(name, value):
                raise ModelError(
                    f"{type(self).__name__}'s {name} must be above 0, not {show(value)}."
                )

    def __call__(self, y: ArrayLike, f: ArrayLike) -> FloatArray:
        """Each row's loss: the same as `value`."""
        return self.value(y, f)

    def value(self, y: ArrayLike, f: ArrayLike) -> FloatArray:
        """Each row's loss.

        Parameters
        ----------
        y
            The observed responses or classes.
        f
            The predictions, in the same shape. Either may be a single number.

        Returns
        -------
        numpy.ndarray
            A loss for each row.

        Examples
        --------
        >>> Squared().value([1, 2], [1.5, 0])
        array([0.25, 4.  ])
        """
        value, _, _ = self._checked_terms(y, f)
        return value

    def gradient(self, y: ArrayLike, f: ArrayLike) -> FloatArray:
        """The derivative of each row's loss in its prediction.

        Parameters
        ----------
        y, f
            The observations and the predictions, as for `value`.

        Returns
        -------
        numpy.ndarray
            A derivative for each row. At a kink it is a subgradient.

        Examples
        --------
        >>> Squared().gradient([1, 2], [1.5, 0])
        array([ 1., -4.])
        """
        _, slope, _ = self._checked_terms(y, f)
        return slope

    def hessian(self, y: ArrayLike, f: ArrayLike) -> FloatArray:
        """The second derivative of each row's loss in its prediction.

        Parameters
        ----------
        y, f
            The observations and the predictions, as for `value`.

        Returns
        -------
        numpy.ndarray
            A second derivative for each row. At a kink it is 0.

        Examples
        --------
        >>> Huber(delta=1).hessian([1, 2], [1.5, 0])
        array([1., 0.])
        """
        _, _, curvature = self._checked_terms(y, f)
        return curvature

    @property
    def has_floor(self) -> bool:
        """Whether the loss is exactly at its least on a whole interval of predictions.

        Many different fits can then be equally perfect, so the minimiser need not be unique.

        Examples
        --------
        >>> Hinge().has_floor, Logistic().has_floor, Absolute().has_floor
        (True, False, False)
        """
        return self.classifies and not self.vanishes_at_infinity

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        """For a piecewise linear loss, the (sign, offset) of each term max(0, sign * t + offset).

        A smooth loss has none.
        """
        return ()

    def shape(self, t: FloatArray) -> Derivatives:
        """The loss as a function of its argument alone. By default it is the sum of the `hinges`.

        Parameters
        ----------
        t
            Residuals, or for a classification loss margins.

        Returns
        -------
        value, slope, curvature : numpy.ndarray
            The loss at each t, and its first two derivatives in t.

        Examples
        --------
        >>> Squared().shape(np.array([3.0]))
        (array([9.]), array([6.]), array([2.]))
        """
        value: FloatArray = np.zeros(np.shape(t))
        slope: FloatArray = np.zeros(np.shape(t))
        for sign, offset in self.hinges:
            excess = sign * t + offset
            value = value + np.maximum(excess, 0)
            slope = slope + sign * (excess > 0)
        return value, slope, np.zeros(np.shape(t))

    def argument(self, y: FloatArray, f: FloatArray) -> tuple[FloatArray, Floats, Floats]:
        """The residual or margin t, its derivative in f (1 or -1), and each row's weight."""
        return f - y, 1.0, 1.0

    def terms(self, y: FloatArray, f: FloatArray) -> Derivatives:
        """The loss and its first two derivatives in f, for arrays that need no checking."""
        t, direction, weight = self.argument(y, f)
        value, slope, curvature = self.shape(t)
        return weight * value, weight * direction * slope, weight * curvature

    @quietly
    def _checked_terms(self, y: ArrayLike, f: ArrayLike) -> Derivatives:
        """`terms`, for what a user passes."""
        y, f = self._checked(y, f)
        return self.terms(y, self._scores(y, f))

    def _checked(self, y: ArrayLike, f: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Both as float arrays, once their shapes agree and any classes are valid."""
        y = np.asarray(y, dtype=float)
        f = np.asarray(f, dtype=float)
        if y.size > 1 and f.size > 1 and y.shape != f.shape:
            raise DataError(f"y has shape {y.shape}, but the predictions have shape {f.shape}.")
        if self.classifies:
            wrong = ~np.isin(y, (-1, 0, 1))
            if wrong.any():
                raise DataError(f"A class must be -1/+1 or 0/1, not {show(y[wrong][0])}.")
        return y, f

    def _scores(self, y: FloatArray, f: FloatArray) -> FloatArray:
        """The caller's predictions, as the f that the loss is defined on."""
        return f


def _is_valid_parameter(name: str, value: object) -> bool:
    """A parameter is a finite number above 0. Only `epsilon`, a width, may be 0 itself."""
    if not isinstance(value, int | float | np.number):
        return False
    if name == "epsilon" and value == 0:
        return True
    return bool(0 < value < np.inf)


@dataclass(frozen=True)
class Squared(Loss):
    """The squared residual r², whose minimiser is the mean.

    Examples
    --------
    >>> Squared()([0, 0], [0.5, -3])
    array([0.25, 9.  ])
    """

    def shape(self, t: FloatArray) -> Derivatives:
        return t * t, 2 * t, np.full(np.shape(t), 2.0)


@dataclass(frozen=True)
class Absolute(Loss):
    """The absolute residual |r|, whose minimiser is the median.

    Examples
    --------
    >>> Absolute()([0, 0], [0.5, -3])
    array([0.5, 3. ])
    """

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        return (1, 0), (-1, 0)


@dataclass(frozen=True)
class Huber(Loss):
    """r² / 2 where |r| < delta, and delta (|r| - delta / 2) beyond (Huber, 1964).

    Parameters
    ----------
    delta
        The residual, in the units of y, beyond which an outlier pulls no harder.

    Examples
    --------
    >>> Huber(delta=1)([0, 0], [0.5, -3])
    array([0.125, 2.5  ])
    """

    delta: float = 1.0

    def shape(self, t: FloatArray) -> Derivatives:
        slope = np.clip(t, -self.delta, self.delta)
        value = slope * (t - slope / 2)
        curvature = np.asarray(abs(t) < self.delta, dtype=float)
        return value, slope, curvature


@dataclass(frozen=True)
class EpsilonInsensitive(Loss):
    """max(0, |r| - epsilon), the loss of support vector regression.

    Parameters
    ----------
    epsilon
        The largest residual that costs nothing, in the units of y. With 0 this is `Absolute`.

    Examples
    --------
    >>> EpsilonInsensitive(1)([0, 0], [0.5, -3])
    array([0., 2.])
    """

    epsilon: float

    @property
    def has_floor(self) -> bool:
        return bool(self.epsilon > 0)

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        return (1, -self.epsilon), (-1, -self.epsilon)


@dataclass(frozen=True)
class _Margin(Loss):
    """A classification loss: a function of the margin m = y f, which is positive if f is right."""

    cost: float = 1.0
    classifies = True

    def argument(self, y: FloatArray, f: FloatArray) -> tuple[FloatArray, Floats, Floats]:
        sign = np.where(y > 0, 1.0, -1.0)
        weight = 1.0 if self.cost == 1 else np.where(y > 0, self.cost, 1.0)
        return sign * f, sign, weight

    def _scores(self, y: FloatArray, f: FloatArray) -> FloatArray:
        if _are_labels(y, f) and np.ptp(f) > 0 and (y == 0).any():
            raise DataError(
                f"{type(self).__name__} takes scores, whose sign is the class, and these look like "
                "labels. For labels use Misclassification. If they are scores, code y as -1 and +1."
            )
        return f


def _are_labels(y: FloatArray, f: FloatArray) -> bool:
    """Whether the predictions are all 0 or 1, and the classes are coded that way too."""
    return bool(f.size > 0 and np.isin(f, (0, 1)).all() and not (y == -1).any())


def _are_probabilities(y: FloatArray, f: FloatArray) -> bool:
    """Whether the predictions all lie between 0 and 1, for an array of classes coded 0 and 1."""
    if y.ndim == 0 or f.size == 0:
        return False
    return bool(((f >= 0) & (f <= 1)).all() and not (y == -1).any())


@dataclass(frozen=True)
class Logistic(_Margin):
    """ln(1 + exp(-m)), the loss of logistic regression.

    Parameters
    ----------
    cost
        Multiplies the loss of the positive class.

    Examples
    --------
    >>> Logistic()([1, -1], [2, 2]).round(3)
    array([0.127, 2.127])
    """

    vanishes_at_infinity = True

    def shape(self, t: FloatArray) -> Derivatives:
        p_wrong = special.expit(-t)
        p_right = special.expit(t)
        return np.logaddexp(0, -t), -p_wrong, p_wrong * p_right


@dataclass(frozen=True)
class CrossEntropy(Logistic):
    """-ln of the probability given to the true class.

    Call it with probabilities: of the positive class, or a column for each class with y the
    column's number. `FromLoss` makes its scores probabilities by the logistic function.

    Parameters
    ----------
    cost
        Multiplies the loss of the positive class, where there are two classes.

    Examples
    --------
    >>> CrossEntropy()([1, 0], [0.9, 0.9]).round(3)
    array([0.105, 2.303])
    >>> CrossEntropy()([2], [[0.2, 0.3, 0.5]]).round(3)
    array([0.693])
    """

    @quietly
    def _checked_terms(self, y: ArrayLike, f: ArrayLike) -> Derivatives:
        p = np.asarray(f, dtype=float)
        wrong = ~((p >= 0) & (p <= 1))
        if wrong.any():
            raise DataError(f"CrossEntropy takes probabilities, not {show(p[wrong][0])}.")
        if p.ndim == 2:
            return self._terms_by_column(y, p)
        y, p = self._checked(y, p)
        _, sign, weight = self.argument(y, p)
        p_true = np.where(sign > 0, p, 1 - p)
        return -weight * np.log(p_true), -weight * sign / p_true, weight / p_true**2

    def _terms_by_column(self, y: ArrayLike, p: FloatArray) -> Derivatives:
        """For a column of probabilities for each class. `y` is column numbers, or indicators."""
        y = np.asarray(y)
        n_classes = p.shape[1]
        truth = y if y.ndim == 2 else y[:, None] == np.arange(n_classes)
        unknown = ~truth.any(1)
        if unknown.any():
            raise DataError(f"A class must be a column's number, not {show(y[unknown][0])}.")
        weight = 1 + (self.cost - 1) * truth[:, 1:] if n_classes == 2 else 1.0
        value = -(weight * special.xlogy(truth, p)).sum(1)
        slope = -weight * np.where(truth, truth / p, 0)
        curvature = np.where(truth, -slope / p, 0)
        return value, slope, curvature


@dataclass(frozen=True)
class Exponential(_Margin):
    """exp(-m), the loss of AdaBoost.

    Parameters
    ----------
    cost
        Multiplies the loss of the positive class.

    Examples
    --------
    >>> Exponential()([1, -1], [2, 2]).round(3)
    array([0.135, 7.389])
    """

    vanishes_at_infinity = True

    def shape(self, t: FloatArray) -> Derivatives:
        value = np.exp(-t)
        return value, -value, value


@dataclass(frozen=True)
class Hinge(_Margin):
    """max(0, 1 - m), the loss of a support vector machine.

    Parameters
    ----------
    cost
        Multiplies the loss of the positive class.

    Examples
    --------
    >>> Hinge()([1, -1], [2, 2])
    array([0., 3.])
    """

    @property
    def hinges(self) -> tuple[tuple[float, float], ...]:
        return ((-1, 1),)


@dataclass(frozen=True)
class SquaredHinge(_Margin):
    """max(0, 1 - m)², a hinge without a kink.

    Parameters
    ----------
    cost
        Multiplies the loss of the positive class.

    Examples
    --------
    >>> SquaredHinge()([1, -1], [2, 2])
    array([0., 9.])
    """

    def shape(self, t: FloatArray) -> Derivatives:
        shortfall = np.maximum(1 - t, 0)
        curvature = 2 * np.asarray(t < 1, dtype=float)
        return shortfall * shortfall, -2 * shortfall, curvature


@dataclass(frozen=True)
class HuberisedSquaredHinge(_Margin):
    """-4m where m <= -1, and the squared hinge elsewhere, so that outliers pull less.

    Parameters
    ----------
    cost
        Multiplies the loss of the positive class.

    Examples
    --------
    >>> HuberisedSquaredHinge()([1, -1], [2, 2])
    array([0., 8.])
    """

    def shape(self, t: FloatArray) -> Derivatives:
        shortfall = np.clip(1 - t, 0, 2)
        value = np.where(t <= -1, -4 * t, shortfall * shortfall)
        curvature = 2 * np.asarray(abs(t) < 1, dtype=float)
        return value, -2 * shortfall, curvature


@dataclass(frozen=True)
class Misclassification(_Margin):
    """0 if right, 1 for a false positive, `cost` for a false negative.

    The predictions are labels in the coding of y, or scores, of which 0 counts as positive. It is
    for scoring: its gradient is zero, so nothing can be fitted with it.

    Parameters
    ----------
    cost
        The loss of a false negative.

    Examples
    --------
    >>> Misclassification(cost=5)([1, 0, 1], [1, 1, 0])
    array([0., 1., 5.])
    """

    def terms(self, y: FloatArray, f: FloatArray) -> Derivatives:
        _, _, weight = self.argument(y, f)
        is_wrong = (y > 0) != (f >= 0)
        value = weight * is_wrong
        zero = 0 * value  # unlike zeros_like, this is a number where the value is one
        return value, zero, zero

    def _scores(self, y: FloatArray, f: FloatArray) -> FloatArray:
        if _are_labels(y, f):
            return 2 * f - 1
        if _are_probabilities(y, f):
            raise DataError(
                "The predictions all lie between 0 and 1. Pass labels: p > 0.5 if they are "
                "probabilities, or f >= 0 if they are scores."
            )
        return f
