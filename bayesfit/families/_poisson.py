"""Counts of events, whose log rate is the predictor."""

from dataclasses import dataclass

import numpy as np

from bayesfit._data.column import Column
from bayesfit._distributions import observations
from bayesfit._numeric import BoolArray, FloatArray, Floats, log_poisson
from bayesfit.families._base import Family, Recession


def check_exposure(events: Column, exposure: Column | None) -> None:
    """Refuse counts that are not whole, and events without any exposure."""
    counts = events.counts("a count of events")
    if exposure is not None:
        exposure.require(exposure.values >= 0, "an exposure cannot be negative.")
        possible = (exposure.values > 0) | (counts == 0)
        exposure.require(possible, "there are events in that row, so it must be above 0.")


def _log_peak(y: FloatArray) -> FloatArray:
    """The log probability of each count if that were its own mean."""
    with np.errstate(divide="ignore", invalid="ignore"):  # Stirling's series at a count of 0
        return log_poisson(y, y)


def _kernel_and_score(
    y: FloatArray, eta: FloatArray, exposure: Floats
) -> tuple[FloatArray, FloatArray]:
    """y log(mean / y) + y - mean, which is minus half the deviance, and y - mean."""
    mean = exposure * np.exp(eta)
    own_log_rate = np.log(np.where(y > 0, y / exposure, 1))
    return y * (1 + eta - own_log_rate) - mean, y - mean


@dataclass(frozen=True, repr=False)
class Poisson(Family):
    """y events, with mean `exposure` times e^eta: Poisson regression.

    Examples
    --------
    >>> float(Poisson().distribution(eta=0.0, exposure=3).mean())
    3.0
    """

    inputs = ("exposure",)
    discrete = True
    log_concave = True
    is_tested = True
    link = "log"
    has_skew = True
    is_poisson = True
    has_known_tails = True
    overdispersion_advice = "Use likelihoods.NegativeBinomialRegression()."

    def logpdf(self, y: FloatArray, eta: FloatArray, exposure: Floats = 1.0) -> FloatArray:
        return _log_peak(y) + _kernel_and_score(y, eta, exposure)[0]

    def tail_slopes(self, y: FloatArray, exposure: FloatArray) -> FloatArray:
        return np.array([y, np.where(exposure > 0, np.inf, 0)])

    def derivatives(
        self, y: FloatArray, eta: FloatArray, exposure: Floats = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        mean = exposure * np.exp(eta)
        return y - mean, -mean

    def distribution(self, eta: FloatArray, exposure: Floats = 1.0) -> observations.Poisson:
        return observations.Poisson(exposure * np.exp(eta))

    def check(self, y: Column, exposure: Column | None = None) -> None:
        check_exposure(y, exposure)

    def log_kernel(self, y: FloatArray, eta: FloatArray, exposure: FloatArray) -> FloatArray:
        return _kernel_and_score(y, eta, exposure)[0]

    def log_constant(self, y: FloatArray, exposure: FloatArray) -> FloatArray:
        return _log_peak(y)

    def kernel_and_score(
        self, y: FloatArray, eta: FloatArray, exposure: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return _kernel_and_score(y, eta, exposure)

    def skew(self, eta: FloatArray) -> FloatArray:
        return np.ones_like(eta)

    def cost_unit(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, exposure: FloatArray
    ) -> float:
        return float(self.information(y, eta, weight, exposure=exposure).sum())

    def totals(self, y: FloatArray, weight: FloatArray, exposure: FloatArray) -> FloatArray:
        return np.array([y, exposure]) @ weight

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return np.log(totals[:1] / totals[1:])

    def unseen(self, totals: FloatArray, y: FloatArray, exposure: FloatArray) -> BoolArray:
        return (y > 0) & (totals[0] == 0)

    def recession_directions(
        self, y: FloatArray, eta: FloatArray, exposure: FloatArray
    ) -> Recession:
        """A count of zero gains as eta falls."""
        rows = np.flatnonzero(exposure > 0)
        remaining = np.where(y > 0, 1.0, -np.expm1(-exposure * np.exp(eta[0])))
        return Recession(rows, np.full((len(rows), 1), -1.0), remaining[rows])
