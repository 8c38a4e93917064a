"""Successes in trials, whose probability is some cdf F of the predictor other than the logistic."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._data.column import Column
from bayesfit._distributions import observations
from bayesfit._distributions.tails import mend
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, Floats
from bayesfit.families._base import Family, Recession
from bayesfit.families._binomial import Binomial, log_choose

Pair = tuple[FloatArray, FloatArray]

FAR_TAIL = 30.0
"""In sds. Beyond it the normal density and its tail would soon underflow, so logs are used."""
LARGEST_PREDICTOR = 300.0
"""Of the complementary log-log link. Beyond it, the square of e^eta would soon overflow."""


def _where_seen(outcome: Callable[[FloatArray], Pair], count: Floats, eta: FloatArray) -> Pair:
    """An outcome's two values in the rows that have it, and 0 in the rest: half the work."""
    is_seen, eta = np.broadcast_arrays(np.greater(count, 0), eta)
    cells = np.flatnonzero(is_seen)
    log_chance, hazard = np.zeros((2, eta.size))
    log_chance[cells], hazard[cells] = outcome(eta.ravel()[cells])
    return log_chance.reshape(eta.shape), hazard.reshape(eta.shape)


class _OtherLink(Family):
    """A link gives the four methods below, from which its density and derivatives follow.

    f is F', and an outcome's *hazard* is f over its chance: the size of its log chance's slope.
    """

    inputs = ("trials",)
    response = "binary"
    discrete = True
    log_concave = True
    is_tested = True
    has_skew = True
    overdispersion_advice = Binomial.overdispersion_advice

    def success(self, eta: FloatArray) -> Pair:
        """log F, and the hazard."""
        raise NotImplementedError

    def failure(self, eta: FloatArray) -> Pair:
        """log(1 - F), and the hazard."""
        raise NotImplementedError

    def density_slope(self, eta: FloatArray) -> FloatArray:
        """f' / f."""
        raise NotImplementedError

    def predictor_of(self, p: FloatArray) -> FloatArray:
        """The inverse of F."""
        raise NotImplementedError

    def failure_hazard_slope(self, eta: FloatArray, hazard: FloatArray) -> Floats:
        """The derivative of the log of a failure's hazard."""
        return self.density_slope(eta) + hazard

    def logpdf(self, y: FloatArray, eta: FloatArray, trials: Floats = 1.0) -> FloatArray:
        return log_choose(y, trials) + self.log_kernel(y, eta, trials)

    def derivatives(self, y: FloatArray, eta: FloatArray, trials: Floats = 1.0) -> Pair:
        _, success = _where_seen(self.success, y, eta)
        _, failure = _where_seen(self.failure, trials - y, eta)
        of_successes = y * success
        of_failures = (trials - y) * failure
        second = of_successes * (self.density_slope(eta) - success)
        second = second - of_failures * self.failure_hazard_slope(eta, failure)
        return of_successes - of_failures, second

    def distribution(self, eta: FloatArray, trials: Floats = 1.0) -> observations.Binomial:
        return observations.Binomial(trials, np.exp(self.success(eta)[0]))

    def check(self, y: Column, trials: Column | None = None) -> None:
        Binomial().check(y, trials)

    def log_kernel(self, y: FloatArray, eta: FloatArray, trials: Floats) -> FloatArray:
        return self.kernel_and_score(y, eta, trials)[0]

    def log_constant(self, y: FloatArray, trials: FloatArray) -> FloatArray:
        return log_choose(y, trials)

    def kernel_and_score(self, y: FloatArray, eta: FloatArray, trials: Floats) -> Pair:
        failures = trials - y
        log_success, success = _where_seen(self.success, y, eta)
        log_failure, failure = _where_seen(self.failure, failures, eta)
        return y * log_success + failures * log_failure, y * success - failures * failure

    def expected_curvature(self, y: FloatArray, eta: FloatArray, trials: FloatArray) -> FloatArray:
        """trials f^2 / (F (1 - F))."""
        return trials * self.success(eta)[1] * self.failure(eta)[1]

    def skew(self, eta: FloatArray) -> FloatArray:
        return 2 * self.density_slope(eta) - self.success(eta)[1] + self.failure(eta)[1]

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
        log_odds = self.success(eta)[0] - self.failure(eta)[0]
        return Binomial().recession_directions(y, log_odds, trials)


def _far_hazard(eta: FloatArray) -> FloatArray:
    return np.sqrt(2 / np.pi) / special.erfcx(-eta / np.sqrt(2))


@dataclass(frozen=True, repr=False)
class Probit(_OtherLink):
    """y successes in `trials`, each with probability Phi(eta), the standard normal cdf.

    Examples
    --------
    >>> float(Probit().mean(eta=1.96).round(3))
    0.975
    """

    link = "probit"

    def success(self, eta: FloatArray) -> Pair:
        near = np.maximum(eta, -FAR_TAIL)
        chance = special.ndtr(near)
        hazard = np.exp(-(near**2 + LOG_2PI) / 2) / chance
        is_far = eta < -FAR_TAIL
        log_chance = mend(np.log(chance), is_far, special.log_ndtr, eta)
        return log_chance, mend(hazard, is_far, _far_hazard, eta)

    def failure(self, eta: FloatArray) -> Pair:
        return self.success(-eta)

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

    def success(self, eta: FloatArray) -> Pair:
        rate = self._rate(eta)
        chance = -np.expm1(-rate)
        cut_off = np.minimum(eta + LARGEST_PREDICTOR, 0)  # down there, log F is eta
        return np.log(chance) + cut_off, rate * np.exp(-rate) / chance

    def failure(self, eta: FloatArray) -> Pair:
        rate = self._rate(eta)
        return -rate, rate

    def density_slope(self, eta: FloatArray) -> FloatArray:
        return 1 - self._rate(eta)

    def failure_hazard_slope(self, eta: FloatArray, hazard: FloatArray) -> Floats:
        """The general form is 1 - e^eta + e^eta, in which a large eta would round the 1 away."""
        return 1.0

    def predictor_of(self, p: FloatArray) -> FloatArray:
        return np.log(-np.log1p(-p))
