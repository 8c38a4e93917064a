"""Likelihood functions of a Gaussian's mean, its variance, or both."""

from dataclasses import dataclass

import numpy as np

from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.linear import KnownNoise, Linear, UnknownNoise
from bayesfit._functions.results import Estimate, Flag, flag
from bayesfit._numeric import LOG_2PI, Array, pair
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments


@dataclass(frozen=True, eq=False)
class _Gaussian(LikelihoodFunction):
    statistics: Moments

    def squares_about(self, mean: Array) -> Array:
        return self.statistics.squares + self.n * self.statistics.distance(mean) ** 2

    def _log_likelihood(self, mean: Array, variance: Array) -> Array:
        deviance = self.n * (LOG_2PI + np.log(variance)) + self.squares_about(mean) / variance
        return self.statistics.log_jacobian - deviance / 2

    def _mean(self) -> Array:
        return np.where(self.n > 0, self.statistics.mean, np.nan)

    def _flags(self, variance: Array) -> tuple[Flag, ...]:
        message = "The values do not vary, so the variance's MLE is zero."
        return self.no_data() + flag("exact_fit", variance == 0, message)

    def _on_ones(self, kind: type[Linear], sd: float | None) -> Linear:
        moments, ones = self.statistics, np.ones_like(self.n)
        root = pair(0.0, np.sqrt(moments.squares))[:, None]
        factor = TriangularFactor(
            self.n,
            pair(ones, moments.origin),
            pair(0.0, moments.offset),
            root,
            np.zeros((len(ones), 3)),
        )
        return kind(self.labels, self.n, factor, np.zeros(1, bool), sd, False, moments.log_jacobian)


@dataclass(frozen=True, eq=False)
class Mean(_Gaussian):
    sd: float
    support = "real"

    def mle(self) -> Estimate:
        se = np.where(self.n > 0, self.sd / np.sqrt(self.n), np.nan)
        return Estimate(self._mean()[:, None], se[:, None], self.no_data())

    def log_likelihood(self, theta: Array) -> Array:
        return self._log_likelihood(theta[..., 0], self.sd**2)

    def regression(self) -> Linear:
        return self._on_ones(KnownNoise, self.sd)


@dataclass(frozen=True, eq=False)
class Variance(_Gaussian):
    mean: float
    support = "positive"

    def mle(self) -> Estimate:
        variance = self.squares_about(self.mean) / self.n
        se = variance * np.sqrt(2 / self.n)
        return Estimate(variance[:, None], se[:, None], self._flags(variance))

    def log_likelihood(self, theta: Array) -> Array:
        return self._log_likelihood(self.mean, theta[..., 0])

    def constrain(self, free: Array) -> Array:
        return np.exp(free) * (self.squares_about(self.mean)[0] or 1) / max(self.n[0], 1)


@dataclass(frozen=True, eq=False)
class MeanVariance(_Gaussian):
    support = "location-variance"

    def mle(self) -> Estimate:
        n = self.n
        variance = self.statistics.squares / n
        se = pair(np.sqrt(variance / (n - 1)), variance * np.sqrt(2 / n))
        return Estimate(pair(self._mean(), variance), se, self._flags(variance))

    def log_likelihood(self, theta: Array) -> Array:
        return self._log_likelihood(theta[..., 0], theta[..., 1])

    def regression(self) -> Linear:
        return self._on_ones(UnknownNoise, None)
