"""Likelihood functions of a Gaussian's mean, its variance, or both."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._functions.base import LikelihoodFunction, noise_mle
from bayesfit._functions.linear import KnownNoise, Linear, UnknownNoise
from bayesfit._functions.results import Estimate, Flag, flag
from bayesfit._numeric import LOG_2PI, FloatArray, Floats, pair
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit.parameters import SCALE


@dataclass(frozen=True, eq=False)
class _Gaussian(LikelihoodFunction):
    statistics: Moments

    @property
    def weight(self) -> FloatArray:
        """Each group's sum of 1 / se^2. Without `se=` that is its number of rows."""
        return self.statistics.n

    @property
    def reports_sd(self) -> bool:
        return self.parameters.declared[-1].support == SCALE

    def _variance_at(self, theta: FloatArray) -> FloatArray:
        return theta[..., -1] ** 2 if self.reports_sd else theta[..., -1]

    def squares_about(self, mean: Floats) -> FloatArray:
        """The weighted sum of (y - mean)^2."""
        return self.statistics.squares + self.weight * self.statistics.distance(mean) ** 2

    def log_likelihood_at(self, mean: Floats, variance: Floats) -> FloatArray:
        deviance = self.n * (LOG_2PI + np.log(variance)) + self.squares_about(mean) / variance
        return self.statistics.log_jacobian - deviance / 2

    def summary(self) -> dict[str, Any]:
        return {"mean": self.statistics.mean.item(), "squares": self.statistics.squares.item()}

    def _sample_mean(self) -> FloatArray:
        return np.where(self.n > 0, self.statistics.mean, np.nan)

    def _flags(self, variance: FloatArray) -> tuple[Flag, ...]:
        message = "The values do not vary, so the variance's MLE is zero."
        return self.no_data() + flag("exact_fit", variance == 0, message)

    def _on_ones(self, kind: type[Linear], sd: float | None) -> Linear:
        """The regression of y on a column of ones, whose one coefficient is the mean."""
        moments = self.statistics
        factor = TriangularFactor(
            n=self.weight,
            origin=pair(np.ones_like(self.n), moments.origin),
            offset=pair(0.0, moments.offset),
            root=pair(0.0, np.sqrt(moments.squares))[:, None],
            solution=np.zeros((len(self.n), 3)),
        )
        return kind(
            self.parameters, self.groups, self.n, factor, sd, moments.log_jacobian, intercept=False
        )


@dataclass(frozen=True, eq=False)
class Mean(_Gaussian):
    """The sd is known."""

    sd: float

    def mle(self) -> Estimate:
        se = np.where(self.n > 0, self.sd / np.sqrt(self.weight), np.nan)
        return Estimate(self._sample_mean()[:, None], se[:, None], self.no_data())

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self.log_likelihood_at(theta[..., 0], self.sd**2)

    def regression(self) -> Linear:
        return self._on_ones(KnownNoise, self.sd)


@dataclass(frozen=True, eq=False)
class Variance(_Gaussian):
    """The mean is known."""

    mean: float

    def mle(self) -> Estimate:
        variance = self.squares_about(self.mean) / self.n
        value, se = noise_mle(variance, self.n, self.reports_sd)
        return Estimate(value[:, None], se[:, None], self._flags(variance))

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self.log_likelihood_at(self.mean, self._variance_at(theta))

    @property
    def totals(self) -> tuple[FloatArray, FloatArray]:
        """A precision is a rate, to which each row adds half an event."""
        return self.n[:, None] / 2, self.squares_about(self.mean) / 2

    def starts(self) -> FloatArray:
        squares = self.squares_about(self.mean)[0] or 1.0
        variance = np.array([[squares / max(self.n[0], 1)]])
        return np.sqrt(variance) if self.reports_sd else variance


@dataclass(frozen=True, eq=False)
class MeanVariance(_Gaussian):
    """Neither is known."""

    def mle(self) -> Estimate:
        n = self.n
        variance = self.statistics.squares / n
        noise, noise_se = noise_mle(variance, n, self.reports_sd)
        se = pair(np.sqrt(variance / (n - 1)), noise_se)
        return Estimate(pair(self._sample_mean(), noise), se, self._flags(variance))

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self.log_likelihood_at(theta[..., 0], self._variance_at(theta))

    def regression(self) -> Linear:
        return self._on_ones(UnknownNoise, None)
