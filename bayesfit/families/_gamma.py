"""Positive amounts whose sd is in proportion to their mean, and whose log mean is the predictor."""

from dataclasses import dataclass

import numpy as np

from bayesfit import priors
from bayesfit._data.column import Column
from bayesfit._distributions import gamma
from bayesfit._numeric import FloatArray, Floats, stirling
from bayesfit.families._base import Family
from bayesfit.parameters import SCALE, Parameter

EXACT = 1e-24
"""A mean deviance below this is round-off, which would start a search on a false peak."""


def _half_deviance(y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
    """y / mean - 1 - log(y / mean), and the relative residual y / mean - 1."""
    ratio = y * np.exp(-eta)
    residual = ratio - 1
    return residual - np.log(ratio), residual


def _log_peak(shape: Floats) -> FloatArray:
    """shape log(shape) - shape - log Gamma(shape)."""
    return np.log(shape) - stirling(shape)


@dataclass(frozen=True, repr=False)
class Gamma(Family):
    """y is Gamma distributed, with mean e^eta and an sd of the mean over the root of `shape`.

    Examples
    --------
    >>> float(Gamma().distribution(eta=0.0, shape=4.0).sd())
    0.5
    """

    auxiliary = (Parameter("shape", SCALE),)
    log_concave = True
    is_tested = True
    has_known_tails = True
    power_of_predictor = "mean of y"
    weak_priors = {"shape": priors.Gamma(2, rate=1)}  # noqa: RUF012
    link = "log"

    def logpdf(self, y: FloatArray, eta: FloatArray, shape: Floats) -> FloatArray:
        return self.log_kernel(y, eta, shape) + self.log_constant(y)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, shape: Floats
    ) -> tuple[FloatArray, FloatArray]:
        ratio = y * np.exp(-eta)
        return shape * (ratio - 1), -shape * ratio

    def distribution(self, eta: FloatArray, shape: Floats) -> gamma.Gamma:
        return gamma.Gamma(shape, rate=shape * np.exp(-eta))

    def tail_slopes(self, y: FloatArray, shape: tuple[float, float]) -> FloatArray:
        """Far above y, the density falls as the mean to the power -shape."""
        least, _ = shape
        return np.outer([np.inf, least], np.ones(len(y)))

    def check(self, y: Column) -> None:
        y.require(
            y.values > 0,
            "a Gamma response must be above 0. If some amounts are zero, model which are with "
            "LogisticRegression, and the others with this.",
        )

    def log_kernel(self, y: FloatArray, eta: FloatArray, shape: Floats) -> FloatArray:
        return np.fmax(_log_peak(shape) - shape * _half_deviance(y, eta)[0], -np.inf)

    def log_constant(self, y: FloatArray) -> FloatArray:
        return -np.log(y)

    def kernel_and_score(
        self, y: FloatArray, eta: FloatArray, shape: Floats
    ) -> tuple[FloatArray, FloatArray]:
        half_deviance, residual = _half_deviance(y, eta)
        return _log_peak(shape) - shape * half_deviance, shape * residual

    def score(self, y: FloatArray, eta: FloatArray, shape: Floats) -> FloatArray:
        return shape * (y * np.exp(-eta) - 1)

    def expected_curvature(self, y: FloatArray, eta: FloatArray, shape: Floats) -> FloatArray:
        return np.broadcast_to(shape, eta.shape)

    def totals(self, y: FloatArray, weight: FloatArray) -> FloatArray:
        return np.array([y @ weight, weight.sum()])

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return np.log(totals[:1] / totals[1:])

    def guess_auxiliary(self, y: FloatArray, eta: FloatArray, weight: FloatArray) -> FloatArray:
        """The mean deviance is about 1 / shape."""
        deviance = 2 * np.average(_half_deviance(y, eta)[0], weights=weight)
        return np.array([1 / deviance if deviance > EXACT else 1.0])

    @property
    def is_separable(self) -> bool:
        return False
