"""Any prior on a noise sd or variance, seen on the scale t = log variance.

On that scale the likelihood of n rows whose squares sum to S is exp(-n t / 2 - S exp(-t) / 2). It
has the same shape in any units, and the usual priors are smooth and log-concave.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import EPS, FloatArray, Floats

LARGEST_LOG = 700.0
"""Of a variance or its reciprocal. A float overflows soon after."""
PRIOR_LEVELS = special.ndtr(np.arange(-5, 5.1, 0.5))
"""The prior's quantiles at which a scan stops, so that it passes over no narrow peak."""
LADDER = 3.0 ** np.arange(13)
"""Distances from the likelihood's peak, in its widths. They span all floats for a million rows."""
SCAN_PARTS = 8
"""Into which a scan cuts each gap between those places."""
TAIL_DISTANCES = np.array([60.0, 90.0, 120.0])
"""In t, from the prior's outermost quantile. A power law has long settled there."""
POWER_DIGITS = 6
"""Of a tail's measured power. Rounded to these, a half-Cauchy's is exactly 1/2."""
SLOPE_STEP = 1e-5
"""In t, for a central difference: about the cube root of the machine epsilon."""
ROUND_OFF = 100 * EPS
"""The relative error of a log density."""


def log_likelihood(t: Floats, rows: float, log_squares: Floats) -> FloatArray:
    return -(rows * t + np.exp(log_squares - t)) / 2


@dataclass(frozen=True, eq=False)
class NoisePrior:
    """One group's prior `stated` on the parameter x, which is the variance or else its root."""

    stated: ArrayDistribution
    is_sd: bool

    @property
    def _exponent(self) -> float:
        """x is the variance to this power."""
        return 0.5 if self.is_sd else 1.0

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """Of x."""
        lower, upper = self.stated.support()
        return np.asarray(lower).item(), np.asarray(upper).item()

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Of t."""
        lower, upper = np.clip(np.log(self.bounds) / self._exponent, -LARGEST_LOG, LARGEST_LOG)
        return lower, upper

    def logpdf(self, x: FloatArray) -> FloatArray:
        """The stated density, at an array of any shape."""
        logs = self.stated.logpdf(np.reshape(x, (-1, 1, 1))).reshape(np.shape(x))
        return np.where(np.isnan(logs), -np.inf, logs)

    def _logpdf_at(self, t: FloatArray) -> FloatArray:
        """The same at x(t), kept just inside the bounds, on which it may be zero or infinite."""
        lower, upper = self.bounds
        inside = np.clip(np.exp(self._exponent * t), lower * (1 + EPS), upper * (1 - EPS))
        return self.logpdf(inside)

    def log_density(self, t: FloatArray) -> FloatArray:
        """The prior density of t itself, within the `limits`."""
        return self._logpdf_at(t) + self._exponent * t + np.log(self._exponent)

    # Where to look.

    @cached_property
    def _quantiles(self) -> FloatArray:
        """Of t. An improper prior has none."""
        if not self.stated.is_proper:
            return np.zeros(0)
        return np.log(self.stated.quantile(PRIOR_LEVELS[:, None, None]).ravel()) / self._exponent

    def edges(self, rows: float, log_squares: FloatArray) -> FloatArray:
        """For each sum of squares, a rising row of t that spreads from the data and the prior."""
        rows = max(rows, 1.0)
        steps = np.sqrt(2 / rows) * np.concatenate([-LADDER, [0], LADDER])
        of_data = (log_squares - np.log(rows))[:, None] + steps
        of_prior = np.tile(np.append(self._quantiles, self.limits), (len(log_squares), 1))
        return np.sort(np.clip(np.hstack([of_data, of_prior]), *self.limits))

    def scan(self, rows: float, squares: float) -> FloatArray:
        """Rising values of t, so close that at most one peak lies between two."""
        edges = np.unique(self.edges(rows, np.log([squares])))
        positions = np.arange((len(edges) - 1) * SCAN_PARTS + 1) / SCAN_PARTS
        return np.interp(positions, np.arange(len(edges)), edges)

    # Its shape.

    @cached_property
    def _centre(self) -> float:
        centre = np.log(self.stated.centre().item()) / self._exponent
        return float(np.clip(centre, *self.limits))

    @cached_property
    def tail_powers(self) -> tuple[float, float]:
        """The slopes of `log_density` far to the left and far to the right."""
        lower, upper = self.bounds
        left = np.inf if lower > 0 else self._far_slope(-1)
        right = -np.inf if upper < np.inf else self._far_slope(1)
        return left, right

    def _far_slope(self, side: int) -> float:
        """A tail that is still bending down falls faster than any power."""
        places = np.append(self._quantiles[np.isfinite(self._quantiles)], self._centre)
        outermost = places.max() if side > 0 else places.min()
        start = np.clip(outermost, -LARGEST_LOG / 2, LARGEST_LOG / 2)
        t = start + side * TAIL_DISTANCES
        near, far = np.diff(self.log_density(t)) / np.diff(t)
        is_settled = side * (near - far) < 10.0**-POWER_DIGITS and np.isfinite(far)
        return float(np.round(far, POWER_DIGITS)) if is_settled else -side * np.inf

    @cached_property
    def is_log_concave(self) -> bool:
        """Whether `log_density` lies above its chords all along a scan."""
        t = self.scan(1.0, np.exp(self._centre))
        logs = self.log_density(t)
        first, last = np.flatnonzero(np.isfinite(logs))[[0, -1]]
        t, logs = t[first : last + 1], logs[first : last + 1]
        share = (t[1:-1] - t[:-2]) / (t[2:] - t[:-2])
        chord = (1 - share) * logs[:-2] + share * logs[2:]
        slack = ROUND_OFF * (abs(chord) + LARGEST_LOG)
        return bool((logs[1:-1] >= chord - slack).all())

    # The mode given the data.

    def mode_given(self, rows: float, squares: float, power: float) -> float:
        """The variance at which likelihood * stated density^power is highest.

        The candidates are the bounds, and each place where the slope turns from up to down. It is
        NaN if the density is level, and 0 if it rises all the way there.
        """
        from scipy.optimize import brentq

        if not np.isfinite(squares):
            return np.nan
        log_squares = np.log(squares)

        def height(t: FloatArray) -> FloatArray:
            return log_likelihood(t, rows, log_squares) + power * self._logpdf_at(t)

        def slope(t: Floats) -> FloatArray:
            around = np.clip(np.add.outer([-SLOPE_STEP, SLOPE_STEP], t), *self.limits)
            before, after = self._logpdf_at(around)
            of_prior = (after - before) / (around[1] - around[0])
            return (np.exp(log_squares - t) - rows) / 2 + power * of_prior

        t = self.scan(rows, squares)
        slopes = slope(t)
        if not slopes.any():
            return np.nan
        turns = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
        peaks = [brentq(lambda t: np.arctan(slope(t)), t[j], t[j + 1], xtol=EPS) for j in turns]
        places = np.array([*self.limits, *peaks])
        variances = np.append(np.square(self.bounds) if self.is_sd else self.bounds, np.exp(peaks))
        heights = height(places)
        heights[:2][np.isposinf(self.logpdf(np.array(self.bounds))) & (variances[:2] > 0)] = np.inf
        return float(variances[heights.argmax()])
