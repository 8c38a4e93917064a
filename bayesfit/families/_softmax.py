"""One of several classes, whose log probabilities are the predictors less a constant."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesfit._distributions import observations
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit.families._base import Absent, Family, Recession

MOST_CLASSES = 1000
"""A y with more is almost surely an id or a measurement."""


@dataclass(frozen=True, repr=False)
class Softmax(Family):
    """P(y = k) is proportional to e^eta_k: multinomial logistic regression.

    `eta` has the shape (..., predictors, rows), and y holds the classes' numbers.

    Parameters
    ----------
    reference
        A class whose predictor is zero. By default every class has its own.
    classes
        Their labels. A fit takes them from the data.

    Examples
    --------
    >>> Softmax(classes=("a", "b")).log_probabilities(np.zeros((2, 1))).round(3).tolist()
    [[-0.693], [-0.693]]
    """

    reference: Hashable | None = None
    classes: tuple[Hashable, ...] = field(default=(), kw_only=True)
    response = "label"
    discrete = True
    log_concave = True
    is_tested = True

    def with_classes(self, classes: tuple[Hashable, ...]) -> Self:
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise DataError(
                f"SoftmaxRegression needs from 2 to {MOST_CLASSES} classes, but y has "
                f"{len(classes)}: {listing(classes)}."
            )
        if self.reference is not None and self.reference not in classes:
            raise ModelError(
                f"The reference {show(self.reference)} is not among {listing(classes)}."
            )
        return replace(self, classes=classes)

    @cached_property
    def _free(self) -> IntArray:
        """The classes that have coefficients."""
        numbers = np.arange(len(self.classes))
        if self.reference is None:
            return numbers
        return np.delete(numbers, self.classes.index(self.reference))

    @property
    def outputs(self) -> int:
        return len(self._free)

    @property
    def output_labels(self) -> tuple[Hashable, ...]:
        return tuple(self.classes[k] for k in self._free)

    @property
    def outputs_shift_together(self) -> bool:
        return self.reference is None

    def log_probabilities(self, eta: FloatArray) -> FloatArray:
        """Of every class, along the last axis but one."""
        if self.reference is not None:
            eta = np.insert(eta, self.classes.index(self.reference), 0, axis=-2)
        shifted = eta - eta.max(-2, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(-2, keepdims=True))

    def _is_observed(self, y: FloatArray) -> BoolArray:
        """For each class and row, whether the row is of that class."""
        return y == np.arange(len(self.classes))[:, None]

    @staticmethod
    def _of_observed(y: Any, by_class: FloatArray) -> FloatArray:
        return by_class[..., y, np.arange(len(y))][..., None, :]

    def _score(self, y: FloatArray, p: FloatArray) -> FloatArray:
        """[y = k] - p_k. For the observed class, 1 - p is the sum of the others, to all digits."""
        observed = self._is_observed(y)
        others = p * ~observed
        return (observed * others.sum(-2, keepdims=True) - others)[..., self._free, :]

    def logpdf(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        return self._of_observed(y, self.log_probabilities(eta))

    def derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The score, and the probabilities from which `mixed_derivative` makes the rest."""
        p = np.exp(self.log_probabilities(eta))
        return self._score(y, p), p[..., self._free, :]

    def mixed_derivative(self, second: FloatArray, k: int, j: int) -> FloatArray:
        """p_k (p_j - [k = j])."""
        return second[k] * (second[j] - (k == j))

    def distribution(self, eta: FloatArray) -> observations.Categorical:
        """Here the predictors are the last axis of `eta`."""
        return observations.Categorical(np.exp(self.log_probabilities(eta.mT)).mT)

    def kernel_and_score(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        logs = self.log_probabilities(eta)
        return self._of_observed(y, logs), self._score(y, np.exp(logs))

    def cost_unit(self, y: FloatArray, eta: FloatArray, weight: FloatArray) -> float:
        return float(self.information(y, eta, weight).sum())

    def totals(self, y: Any, weight: FloatArray) -> FloatArray:
        """The rows of each class."""
        return np.bincount(y, weight, len(self.classes)).astype(float)

    def best_constant(self, totals: FloatArray) -> FloatArray:
        logs = np.log(totals)
        if self.reference is None:
            return logs - logs.mean()
        return logs[self._free] - logs[self.classes.index(self.reference)]

    def unseen(self, totals: FloatArray, y: Any) -> BoolArray:
        return totals[y] == 0

    def recession_directions(self, y: Any, eta: FloatArray) -> Recession:
        """A row gains as its own class's predictor rises above each rival's."""
        rivals, rows = np.nonzero(~self._is_observed(y))
        units = np.eye(len(self.classes))[:, self._free]
        remaining = np.exp(self.log_probabilities(eta)[rivals, rows])
        return Recession(rows, units[y[rows]] - units[rivals], remaining)

    def without_outputs(self, totals: FloatArray, flat: BoolArray) -> Absent:
        kept = (totals[self._free] > 0) | ~flat
        classes = np.setdiff1d(np.arange(len(self.classes)), self._free[~kept])
        smaller = replace(self, classes=tuple(self.classes[k] for k in classes))
        return Absent(smaller, kept, classes)
