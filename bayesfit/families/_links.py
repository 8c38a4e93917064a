"""Successes in trials, whose probability is some cdf F of the predictor other than the logistic."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._data.column import Column
from bayesfit._distributions import observations
from bayesfit._numeric import BoolArray, FloatArray, Floats
from bayesfit.families._base import Family, Recession
from bayesfit.families._binomial import Binomial, log_choose

Pair = tuple[FloatArray, FloatArray]
"""A value for a success, and one for a failure."""

LARGEST_PREDICTOR = 300.0
"""Of the complementary log-log link. Beyond it, the square of e^eta would soon overflow."""


class _OtherLink(Family):
    """A link states F in four ways, from which its density and derivatives follow. f is F'."""

    inputs = ("trials",)
    response = "binary"
    discrete = True
    log_concave = True
    is_tested = True
    has_skew = True
    overdispersion_advice = Binomial.overdispersion_advice

    def log_chances(self, eta: FloatArray) -> Pair:
        """log F and log(1 - F)."""
        raise NotImplementedError

    def hazards(self, eta: FloatArray) -> Pair:
        """f / F and f / (1 - F)."""
        raise NotImplementedError

    def density_slope(self, eta: FloatArray) -> FloatArray:
        """f' / f."""
        raise NotImplementedError

    def predictor_of(self, p: FloatArray) -> FloatArray:
        """The inverse of F."""
        raise NotImplementedError

    def logpdf(self, y: FloatArray, eta: FloatArray, trials: Floats = 1.0) -> FloatArray:
        return log_choose(y, trials) + self.log_kernel(y, eta, trials)

    def derivatives(self, y: FloatArray, eta: FloatArray, trials: Floats = 1.0) -> Pair:
        success, failure = self.hazards(eta)
        slope = self.density_slope(eta)
        of_successes = y * success
        of_failures = (trials - y) * failure
        second = of_successes * (slope - success) - of_failures * (slope + failure)
        return of_successes - of_failures, second

    def distribution(self, eta: FloatArray, trials: Floats = 1.0) -> observations.Binomial:
        return observations.Binomial(trials, np.exp(self.log_chances(eta)[0]))

    def check(self, y: Column, trials: Column | None = None) -> None:
        Binomial().check(y, trials)

    def log_kernel(self, y: FloatArray, eta: FloatArray, trials: Floats) -> FloatArray:
        success, failure = self.log_chances(eta)
        return y * success + (trials - y) * failure

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return log_choose(y, trials)

    def score(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> FloatArray:
        success, failure = self.hazards(eta)
        return y * success - (trials - y) * failure

    def expected_curvature(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> FloatArray:
        """trials f^2 / (F (1 - F))."""
        success, failure = self.hazards(eta)
        return trials * success * failure

    def skew(self, eta: FloatArray) -> FloatArray:
        success, failure = self.hazards(eta)
        return 2 * self.density_slope(eta) - success + failure

    def cost_unit(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, trials: FloatArray
    ) -> float:
        return float(self.information(y, eta, weight, trials=trials).sum())

    def totals(self, y: FloatArray, weight: FloatArray, trials: FloatArray) -> FloatArray:
        return Binomial().totals(y, weight, trials)

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return self.predictor_of(totals[:1] / totals.sum())

    def unseen(self, totals: FloatArray, y: FloatArray, trials: FloatArray) -> BoolArray:
        return Binomial().unseen(totals, y, trials)

    def recession_directions(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> Recession:
        success, failure = self.log_chances(eta)
        return Binomial().recession_directions(y, success - failure, trials)


@dataclass(frozen=True, repr=False)
class Probit(_OtherLink):
    """y successes in `trials`, each with probability Phi(eta), the standard normal cdf.

    Examples
    --------
    >>> float(Probit().mean(eta=1.96).round(3))
    0.975
    """

    link = "probit"

    @staticmethod
    def _mills_ratio(eta: FloatArray) -> FloatArray:
        """The smaller tail over the density, which neither underflows nor cancels."""
        return np.sqrt(np.pi / 2) * special.erfcx(abs(eta) / np.sqrt(2))

    def log_chances(self, eta: FloatArray) -> Pair:
        rarer = np.log(self._mills_ratio(eta) / np.sqrt(2 * np.pi)) - eta**2 / 2
        likelier = np.log1p(-np.exp(rarer))
        return np.where(eta > 0, likelier, rarer), np.where(eta > 0, rarer, likelier)

    def hazards(self, eta: FloatArray) -> Pair:
        ratio = self._mills_ratio(eta)
        density = np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
        rarer = 1 / ratio
        likelier = density / (1 - ratio * density)
        return np.where(eta > 0, likelier, rarer), np.where(eta > 0, rarer, likelier)

    def density_slope(self, eta: FloatArray) -> FloatArray:
        return -eta

    def predictor_of(self, p: FloatArray) -> FloatArray:
        return special.ndtri(p)


@dataclass(frozen=True, repr=False)
class Cloglog(_OtherLink):
    """y successes in `trials`, each with probability 1 - exp(-e^eta): the complementary log-log.

    That is the chance of at least one event, if events come at the rate e^eta.

    Examples
    --------
    >>> float(Cloglog().mean(eta=0.0).round(3))
    0.632
    """

    link = "cloglog"

    @staticmethod
    def _rate(eta: FloatArray) -> FloatArray:
        return np.exp(np.clip(eta, -LARGEST_PREDICTOR, LARGEST_PREDICTOR))

    def log_chances(self, eta: FloatArray) -> Pair:
        rate = self._rate(eta)
        cut_off = np.minimum(eta + LARGEST_PREDICTOR, 0)  # down there, log F is eta
        return np.log(-np.expm1(-rate)) + cut_off, -rate

    def hazards(self, eta: FloatArray) -> Pair:
        rate = self._rate(eta)
        with np.errstate(over="ignore"):  # a success is then certain, and the first is 0
            return rate / np.expm1(rate), rate

    def density_slope(self, eta: FloatArray) -> FloatArray:
        return 1 - self._rate(eta)

    def predictor_of(self, p: FloatArray) -> FloatArray:
        return np.log(-np.log1p(-p))
