"""Positive amounts or lifetimes whose log is the predictor plus Gaussian noise."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import special

from bayesfit._distributions import log_normal
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, Floats
from bayesfit.families._lifetime import Censored, Lifetime, log_time
from bayesfit.parameters import SCALE, VARIANCE, Parameter


def _sd(noise_variance: Floats | None = None, noise_sd: Floats | None = None) -> Floats:
    """From whichever of the two is the parameter."""
    return np.sqrt(np.asarray(noise_variance)) if noise_sd is None else noise_sd


def _standardised(
    y: FloatArray, eta: FloatArray, sd: Floats, censored: Censored
) -> tuple[FloatArray, BoolArray]:
    """z = (log y - eta) / sd, and a mask of its shape for the rows that are censored."""
    z = np.asarray((log_time(y) - eta) / sd)
    return z, np.broadcast_to(censored, z.shape)


@dataclass(frozen=True, repr=False)
class LogNormal(Lifetime):
    """log y is Gaussian, with mean eta and the variance `noise_variance`. e^eta is the median of y.

    Parameters
    ----------
    in_sd
        Whether the parameter is `noise_sd` instead. A fit sets this if the prior is on that.

    Examples
    --------
    >>> float(LogNormal().distribution(eta=0.0, noise_variance=2.0).mean().round(3))
    2.718
    """

    in_sd: bool = field(default=False, kw_only=True)
    log_concave = True
    is_tested = True
    is_log_normal = True
    has_known_tails = True
    power_of_predictor = "median of y"

    @property
    def noise(self) -> str:  # type: ignore[override]
        return "noise_sd" if self.in_sd else "noise_variance"

    @property
    def auxiliary(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        return (Parameter(self.noise, SCALE if self.in_sd else VARIANCE),)

    def in_noise_sd(self) -> Self:
        return replace(self, in_sd=True)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, censored: Censored = False, **noise: Floats
    ) -> tuple[FloatArray, FloatArray]:
        """In a censored row, z gives way to its mean beyond z, which is the normal's hazard h."""
        sd = _sd(**noise)
        z, is_censored = _standardised(y, eta, sd, censored)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(z[is_censored] / np.sqrt(2))
        pull, stiffness = z.copy(), np.ones(z.shape)
        pull[is_censored] = hazard
        stiffness[is_censored] = np.clip(hazard * (hazard - z[is_censored]), 0, 1)
        return (y > 0) * pull / sd, (y > 0) * -stiffness / sd**2

    def distribution(self, eta: FloatArray, **noise: Floats) -> log_normal.LogNormal:
        return log_normal.LogNormal(eta, _sd(**noise))

    def tail_slopes(
        self, y: FloatArray, censored: BoolArray, **noise: tuple[float, float]
    ) -> FloatArray:
        return np.array([np.where(y > 0, np.inf, 0), np.where(censored, 0, np.inf)])

    def log_moment(self, order: int, **noise: Floats) -> FloatArray:
        return np.asarray((order * _sd(**noise)) ** 2 / 2)

    def log_kernel(
        self, y: FloatArray, eta: FloatArray, censored: Censored, **noise: Floats
    ) -> FloatArray:
        sd = _sd(**noise)
        z, is_censored = _standardised(y, eta, sd, censored)
        values = np.asarray(-(LOG_2PI + z**2) / 2 - np.log(sd))
        values[is_censored] = special.log_ndtr(-z[is_censored])
        return np.where(y > 0, values, 0)

    def expected_curvature(
        self, y: FloatArray, eta: FloatArray, censored: BoolArray, **noise: Floats
    ) -> FloatArray:
        """As if no row were censored."""
        return np.broadcast_to(_sd(**noise) ** -2.0, eta.shape)

    def totals(self, y: FloatArray, weight: FloatArray, censored: BoolArray) -> FloatArray:
        """The sum of the log times, their number, and that of the events."""
        return np.array([log_time(y), y > 0, ~censored]) @ weight

    def best_constant(self, totals: FloatArray) -> FloatArray:
        """As if no row were censored, unless all are."""
        logs, count, events = totals
        return np.array([logs / count if events else np.inf])

    def guess_auxiliary(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, censored: BoolArray
    ) -> FloatArray:
        variance = np.average((log_time(y) - eta) ** 2 * (y > 0), weights=weight)
        return np.array([np.sqrt(variance) if self.in_sd else variance])
