"""Lifetimes whose hazard goes as a power of time, and whose log scale is the predictor."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit import priors
from bayesfit._distributions import observations
from bayesfit._numeric import BoolArray, FloatArray, Floats
from bayesfit.families._lifetime import Censored, Lifetime, log_time
from bayesfit.parameters import SCALE, Parameter

SD_OF_LOG = np.pi / np.sqrt(6)
"""Of a Weibull time with a shape of 1. It is in inverse proportion to the shape."""


def _log_cumulative_hazard(y: FloatArray, eta: FloatArray, shape: Floats) -> FloatArray:
    """The log of (y / e^eta)^shape."""
    with np.errstate(divide="ignore"):  # a row that is censored at 0 has met no hazard
        return shape * (np.log(y) - eta)


@dataclass(frozen=True, repr=False)
class Weibull(Lifetime):
    """P(lasting beyond y) = exp(-(y / e^eta)^shape). A `shape` above 1 means wearing out.

    Examples
    --------
    >>> float(Weibull().logpdf(2.0, eta=0.0, shape=3.0, censored=True).round(6))
    -8.0
    """

    auxiliary = (Parameter("shape", SCALE),)
    log_concave = True
    is_tested = True
    has_known_tails = True
    power_of_predictor = "scale of y"
    weak_priors = {"shape": priors.Gamma(2, rate=1)}  # noqa: RUF012

    def derivatives(
        self, y: FloatArray, eta: FloatArray, shape: Floats, censored: Censored = False
    ) -> tuple[FloatArray, FloatArray]:
        hazard = np.exp(_log_cumulative_hazard(y, eta, shape))
        return shape * (hazard - np.logical_not(censored)), -(shape**2) * hazard

    def distribution(self, eta: FloatArray, shape: Floats) -> observations.Weibull:
        return observations.Weibull(shape, np.exp(eta))

    def tail_slopes(
        self, y: FloatArray, censored: BoolArray, shape: tuple[float, float]
    ) -> FloatArray:
        least, _ = shape
        return np.array([np.where(y > 0, np.inf, 0), np.where(censored, 0, least)])

    def log_moment(self, order: int, shape: Floats) -> FloatArray:
        return np.asarray(special.gammaln(1 + order / shape))

    def log_kernel(
        self, y: FloatArray, eta: FloatArray, shape: Floats, censored: Censored
    ) -> FloatArray:
        z = _log_cumulative_hazard(y, eta, shape)
        return np.where(censored, 0, np.log(shape) + z) - np.exp(z)

    def kernel_and_score(
        self, y: FloatArray, eta: FloatArray, shape: Floats, censored: BoolArray
    ) -> tuple[FloatArray, FloatArray]:
        z = _log_cumulative_hazard(y, eta, shape)
        hazard = np.exp(z)
        return np.where(censored, 0, np.log(shape) + z) - hazard, shape * (hazard - ~censored)

    def expected_curvature(
        self, y: FloatArray, eta: FloatArray, shape: Floats, censored: BoolArray
    ) -> FloatArray:
        """As if no row were censored."""
        return np.broadcast_to(shape**2, eta.shape)

    def totals(self, y: FloatArray, weight: FloatArray, censored: BoolArray) -> FloatArray:
        """The time that was observed, and the events."""
        return np.array([y, ~censored]) @ weight

    def best_constant(self, totals: FloatArray) -> FloatArray:
        """That for a shape of 1."""
        return np.log(totals[:1] / totals[1:])

    def guess_auxiliary(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, censored: BoolArray
    ) -> FloatArray:
        mean_square = np.average((log_time(y) - eta) ** 2 * (y > 0), weights=weight)
        return np.array([SD_OF_LOG / np.sqrt(mean_square)])
