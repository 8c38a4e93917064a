"""A loss in the place of a negative log density, and a kinked loss with its kinks rounded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesfit._numeric import BoolArray, FloatArray, Floats
from bayesfit.families._base import Family, Recession
from bayesfit.losses import Derivatives, Loss, Squared


@dataclass(frozen=True, repr=False)
class LossFamily(Family):
    """Its `logpdf` is minus `scale` times the loss, and is the log of no density."""

    loss: Loss
    scale: float = 1.0
    is_likelihood = False
    log_concave = True
    is_tested = True

    def _terms(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> Derivatives:
        return self.loss.terms(y, eta)

    def logpdf(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        return -self.scale * self._terms(y, eta, **given)[0]

    def derivatives(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> tuple[FloatArray, FloatArray]:
        _, slope, curvature = self._terms(y, eta, **given)
        return -self.scale * slope, -self.scale * curvature

    def mean(self, eta: FloatArray) -> FloatArray:
        return eta

    def log_kernel(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        return self.logpdf(y, eta, **given)

    def score(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        if self.constant_curvature is not None:
            return self.constant_curvature * (y - eta)
        return -self.scale * self._terms(y, eta, **given)[1]

    def kernel_and_score(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> tuple[FloatArray, FloatArray]:
        value, slope, _ = self._terms(y, eta, **given)
        return -self.scale * value, -self.scale * slope

    def information(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, **given: Any
    ) -> FloatArray:
        """A loss may be straight, so take the curvature of a parabola of its value and slope."""
        value, slope = self.kernel_and_score(y, eta, **given)
        curvature = (slope[0] ** 2 @ weight) / (2 * abs(value[0]) @ weight)
        return np.nan_to_num(curvature, nan=1.0, posinf=1.0) * weight[None]

    def cost_unit(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, *args: Any, **given: Any
    ) -> float:
        if self.depends_on_residual:  # then the loss is in the units of y
            return float(-self.logpdf(y, eta, **given)[0] @ weight)
        return float(self.information(y, eta, weight, **given).sum())

    def totals(self, y: FloatArray, weight: FloatArray) -> FloatArray:
        return np.array([y, 1 - y, np.ones(len(y))]) @ weight

    def best_constant(self, totals: FloatArray) -> FloatArray:
        """Only a start: the mean of y, or for classes 0 unless one of them never occurs."""
        positive, negative, count = totals[:, None]
        if self.depends_on_residual:
            return positive / count
        log_odds = np.log(positive / negative)
        return np.where(np.isfinite(log_odds), 0.0, log_odds)

    def unseen(self, totals: FloatArray, y: FloatArray) -> BoolArray:
        positive, negative, _ = totals
        return (np.where(y > 0, positive, negative) == 0) & self.loss.classifies

    def recession_directions(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> Recession:
        sign = np.where(y > 0, 1.0, -1.0)
        remaining = special.expit(-sign * eta[0]) if self.is_separable else np.ones(len(y))
        return Recession(np.arange(len(y)), sign[:, None], remaining)

    @property
    def depends_on_residual(self) -> bool:
        return not self.loss.classifies

    @property
    def constant_curvature(self) -> float | None:
        return 2 * self.scale if type(self.loss) is Squared else None

    @property
    def is_separable(self) -> bool:
        return self.loss.vanishes_at_infinity

    @property
    def hinges(self) -> int:
        return len(self.loss.hinges)

    @property
    def may_be_straight(self) -> bool:
        return not self.is_separable and type(self.loss).shape is not Squared.shape

    @property
    def has_floor(self) -> bool:
        return self.loss.has_floor


@dataclass(frozen=True, repr=False)
class SmoothedLoss(LossFamily):
    """A kinked loss, rounded over `width` about each row's Lagrange `multipliers`.

    Each term max(0, t) becomes the largest v t - width (v - multiplier)^2 / 2 over 0 <= v <= 1.
    That is the augmented Lagrangian, whose minimum is the kinked one's once the multipliers are
    right.
    """

    width: float = 1.0

    def _hinges(
        self, y: FloatArray, eta: FloatArray, multipliers: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray, Floats]:
        """By hinge and row: t, the best v, and t's derivative in eta. Then the rows' weights."""
        argument, direction, weight = self.loss.argument(y, eta)
        signs, offsets = np.array(self.loss.hinges, float).T[..., None]
        t = signs * argument + offsets
        v = np.clip(multipliers.T + t / self.width, 0, 1)
        return t, v, signs * direction, weight

    def _terms(self, y: FloatArray, eta: FloatArray, multipliers: FloatArray) -> Derivatives:
        t, v, direction, weight = self._hinges(y, eta, multipliers)
        by_hinge = (
            v * t - self.width * (v - multipliers.T) ** 2 / 2,
            v * direction,
            ((v > 0) & (v < 1)) / self.width,
        )
        value, slope, curvature = (weight * part.sum(-2, keepdims=True) for part in by_hinge)
        return value, slope, curvature

    def next_multipliers(
        self, y: FloatArray, eta: FloatArray, multipliers: FloatArray
    ) -> FloatArray:
        return self._hinges(y, eta, multipliers)[1].T

    def gap(self, y: FloatArray, eta: FloatArray, multipliers: FloatArray) -> FloatArray:
        """Each row's share of the duality gap."""
        t, v, _, weight = self._hinges(y, eta, multipliers)
        return weight * (np.maximum(t, 0) - v * t).sum(0)
