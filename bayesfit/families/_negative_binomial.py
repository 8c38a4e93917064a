"""Counts that vary more than Poisson counts do, and whose log rate is the predictor."""

from dataclasses import dataclass

import numpy as np

from bayesfit import priors
from bayesfit._data.column import Column
from bayesfit._distributions import observations
from bayesfit._distributions.tails import mend
from bayesfit._numeric import BoolArray, FloatArray, Floats, stirling
from bayesfit.families._base import Family, Recession
from bayesfit.families._poisson import Poisson
from bayesfit.parameters import POSITIVE, Parameter
from bayesfit.priors._spreads import OnRoot

AS_POISSON = 1e-100
"""Stands in for a dispersion of 0, whose reciprocal the formulas need."""
AS_POISSON_IN_TAILS = 1e-15
"""The same for a new row's distribution. SciPy's Beta cdf cannot take a far larger reciprocal."""
LEAST_GUESS = 0.1
"""The excess variance, as a share of Poisson's, below which no search for the dispersion starts."""
LEAST_RATIO = 1e-2
"""A ratio below this would lose digits if it were worked out as 1 plus a difference."""


def _log_small_ratio(y: FloatArray, eta: FloatArray, d: Floats, exposure: Floats) -> FloatArray:
    """log(m (1 + d y) / (y (1 + d m))), for a mean m that is far below the count y."""
    return eta + np.log(exposure / y) + np.log1p(d * y) - np.log1p(d * exposure * np.exp(eta))


def _log_peak(y: FloatArray, dispersion: Floats) -> FloatArray:
    """What the dispersion adds to the log probability of y, if y is the mean as well."""
    size = 1 / dispersion
    return stirling(y + size) - stirling(size) - np.log1p(y * dispersion)


def _tabulated_log_peak(y: FloatArray, dispersion: Floats) -> FloatArray:
    """Counts repeat, so each of the values up to the greatest is worked out only once."""
    is_one_for_all_rows = np.ndim(y) == 1 and np.shape(dispersion)[-1:] == (1,)
    if not is_one_for_all_rows or not y.max(initial=0) < len(y):
        return _log_peak(y, dispersion)
    table = _log_peak(np.arange(y.max() + 1), dispersion)
    return table.take(y.astype(np.intp), axis=-1)


@dataclass(frozen=True, repr=False)
class NegativeBinomial(Family):
    """y events, with mean m = `exposure` times e^eta and variance m + dispersion * m^2.

    Examples
    --------
    >>> float(NegativeBinomial().distribution(eta=0.0, exposure=3, dispersion=2 / 3).sd())
    3.0
    """

    auxiliary = (Parameter("dispersion", POSITIVE),)
    inputs = ("exposure",)
    discrete = True
    log_concave = True
    is_tested = True
    has_known_tails = True
    power_of_predictor = "rate"
    weak_priors = {"dispersion": OnRoot(priors.Gamma(2, rate=2))}  # noqa: RUF012
    link = "log"
    limits = {"dispersion": 0.0}  # noqa: RUF012
    default_priors = {"dispersion": OnRoot(priors.BoundaryAvoiding())}  # noqa: RUF012

    def logpdf(
        self, y: FloatArray, eta: FloatArray, dispersion: Floats, exposure: Floats = 1.0
    ) -> FloatArray:
        return self.log_kernel(y, eta, dispersion, exposure) + self.log_constant(y, exposure)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, dispersion: Floats, exposure: Floats = 1.0
    ) -> tuple[FloatArray, FloatArray]:
        mean = exposure * np.exp(eta)
        inflation = 1 + dispersion * mean
        return (y - mean) / inflation, -mean / inflation * (1 + dispersion * y) / inflation

    def distribution(
        self, eta: FloatArray, dispersion: Floats, exposure: Floats = 1.0
    ) -> observations.NegativeBinomial:
        dispersion = np.maximum(dispersion, AS_POISSON_IN_TAILS)
        odds = dispersion * exposure * np.exp(eta)
        return observations.NegativeBinomial(1 / dispersion, odds, 0.0)

    def tail_slopes(
        self, y: FloatArray, exposure: FloatArray, dispersion: tuple[float, float]
    ) -> FloatArray:
        """Far above y, the probability falls as the mean to the power -1 / dispersion."""
        _, greatest = dispersion
        return np.array([y, np.where(exposure > 0, 1 / greatest, 0)])

    def check(self, y: Column, exposure: Column | None = None) -> None:
        Poisson().check(y, exposure)

    def log_kernel(
        self, y: FloatArray, eta: FloatArray, dispersion: Floats, exposure: Floats
    ) -> FloatArray:
        """The log probability at its peak, less half the deviance. With d the dispersion, that is

            y log(y (1 + d m) / (m (1 + d y))) + log((1 + d m) / (1 + d y)) / d.

        Written with m - y, it keeps its digits at huge counts and as d goes to 0.
        """
        d = np.maximum(dispersion, AS_POISSON)
        mean = exposure * np.exp(eta)
        excess = mean - y
        per_event = excess * (y > 0) / np.maximum(y, 1)
        ratio_less_one = per_event / (1 + d * mean)
        log_ratio = np.log1p(np.maximum(ratio_less_one, LEAST_RATIO - 1))
        is_small = ratio_less_one < LEAST_RATIO - 1
        of_events = y * mend(log_ratio, is_small, _log_small_ratio, y, eta, d, exposure)
        of_size = np.log1p(d * excess / (1 + d * y)) / d
        return np.fmax(_tabulated_log_peak(y, d) + of_events - of_size, -np.inf)

    def log_constant(self, y: FloatArray, exposure: Floats) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):  # Stirling's series at a count of 0
            return -stirling(y)

    def score(
        self, y: FloatArray, eta: FloatArray, dispersion: Floats, exposure: Floats
    ) -> FloatArray:
        mean = exposure * np.exp(eta)
        return (y - mean) / (1 + dispersion * mean)

    def totals(self, y: FloatArray, weight: FloatArray, exposure: FloatArray) -> FloatArray:
        return Poisson().totals(y, weight, exposure)

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return Poisson().best_constant(totals)

    def guess_auxiliary(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, exposure: FloatArray
    ) -> FloatArray:
        """By the method of moments."""
        mean = exposure * np.exp(eta)
        excess = max(weight @ ((y - mean) ** 2 - mean), LEAST_GUESS * (weight @ mean))
        return np.array([excess / (weight @ mean**2)])

    def unseen(self, totals: FloatArray, y: FloatArray, exposure: FloatArray) -> BoolArray:
        return Poisson().unseen(totals, y, exposure)

    def recession_directions(
        self, y: FloatArray, eta: FloatArray, dispersion: FloatArray, exposure: FloatArray
    ) -> Recession:
        """A count of zero gains as eta falls."""
        return Poisson().recession_directions(y, eta, exposure)

    def bounds_auxiliary(self, y: FloatArray, exposure: FloatArray) -> BoolArray:
        """Zeros are the likelier the greater the dispersion is."""
        return y > 0
