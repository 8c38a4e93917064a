"""Several groups' posteriors on one scale u, on which integrals over them are right in the tails.

A Beta or a Gamma with a small shape has an infinite density at its bound, and can have much of its
mass closer to the bound than a float can get. In the logit or the log it is a smooth bump.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.gamma import Gamma
from bayesfit._numeric import FloatArray, Floats, IntArray, tanh_sinh

FAR = 600.0
"""Closer to a bound than e^-600, floats soon run out, and a density is a pure power x^(a - 1)."""
NEARLY_ALL = 0.999
"""Above this cdf, 1 - cdf has lost three digits, and the other tail is computed directly."""
SHAPE_OFFSET = 0.2
"""The log of a Gamma(a) has a variance near 1 / a. This keeps that width finite for a tiny a."""
ONE_SD_LEVELS = np.array([0.16, 0.5, 0.84])
"""A Gaussian's quantiles at these levels are its mean, and one sd to each side."""
EDGE_DISTANCES = np.array([2, 5, *10 * 4.0 ** np.arange(20)])
"""Of panels' edges from a centre, in widths. They reach 3e12, for tails that fall as a power."""
CUT_FACTOR = 10
"""E[1 / x] leaves out this many times the mass below zero, so that x stays clear of the pole."""


class Heights(NamedTuple):
    """Each group's distribution at some values of u, as points by groups."""

    cdf: FloatArray
    sf: FloatArray
    density: FloatArray
    """The density of u."""
    dx_du: Floats


@dataclass(frozen=True, eq=False)
class Line:
    """A column of distributions on a scale u that they share. `line_for` chooses the scale."""

    distribution: ArrayDistribution

    def at(self, u: FloatArray) -> Heights:
        raise NotImplementedError

    def landmarks(self) -> tuple[Floats, Floats]:
        """Each distribution's centre and width in u."""
        raise NotImplementedError

    def mean_inverse(self) -> FloatArray:
        """E[1 / x] for each distribution."""
        raise NotImplementedError

    def distinct(self) -> tuple["Line", IntArray]:
        """The line of its different distributions, and each group's position among those."""
        return self, np.arange(self.distribution.shape[0])

    def edges(self) -> FloatArray:
        """The edges of panels in u that widen away from each distribution's centre."""
        centre, width = (np.reshape(landmark, (-1, 1)) for landmark in self.landmarks())
        offsets = width * np.concatenate([[0], EDGE_DISTANCES, -EDGE_DISTANCES])
        gaps = np.maximum(abs(offsets) / 2, 2 * width)
        # Rounding to a power of two near the wanted gap merges the edges of like distributions.
        unit = 2.0 ** np.floor(np.log2(gaps))
        return np.unique(np.round((centre + offsets) / unit) * unit)


@dataclass(frozen=True, eq=False)
class PlainLine(Line):
    """Any distribution, on its own scale: u = x."""

    def at(self, u: FloatArray) -> Heights:
        x = u[:, None, None]
        return Heights(
            cdf=self.distribution.cdf(x)[..., 0],
            sf=self.distribution.sf(x)[..., 0],
            density=np.exp(self.distribution.logpdf(x))[..., 0],
            dx_du=np.ones((len(u), 1)),
        )

    def landmarks(self) -> tuple[Floats, Floats]:
        low, median, high = self.distribution.quantile(ONE_SD_LEVELS[:, None, None])
        return median, (high - low) / 2

    def edges(self) -> FloatArray:
        """They stay within the supports, and each bound is one, since a density may jump there."""
        least, most = self.distribution.support()
        bounds = np.append(least, most)
        edges = np.append(super().edges(), bounds[np.isfinite(bounds)])
        return np.unique(np.clip(edges, np.min(least), np.max(most)))

    def mean_inverse(self) -> FloatArray:
        """A distribution that reaches zero has none, so its far tail there is left out."""
        nodes, weights = tanh_sinh()
        cut = CUT_FACTOR * self.distribution.cdf(np.zeros((1, 1)))
        x = self.distribution.quantile(cut + (1 - cut) * nodes)
        return np.tensordot(weights, 1 / x, 1)


@dataclass(frozen=True, eq=False)
class _ConjugateLine(Line):
    """The posteriors of counts, which are often the same in many groups."""

    def distinct(self) -> tuple[Line, IntArray]:
        fields = np.hstack(np.broadcast_arrays(*self.distribution.parameters.values()))
        _, firsts, kinds = np.unique(fields, return_index=True, return_inverse=True, axis=0)
        return replace(self, distribution=self.distribution.rows(firsts)), kinds.ravel()


@dataclass(frozen=True, eq=False)
class LogLine(_ConjugateLine):
    """Gammas, with u = log x."""

    distribution: Gamma

    def at(self, u: FloatArray) -> Heights:
        u = u[:, None, None]
        x = np.exp(np.clip(u, -FAR, FAR))
        return _heights(self.distribution, u, x, self._log_density(u), dx_du=x)

    def _log_density(self, u: FloatArray) -> FloatArray:
        """At a distance t from its peak, that of u has fallen by a (e^t - 1 - t)."""
        gamma = self.distribution
        peak = gamma.a / gamma.rate
        t = u - np.log(peak)
        return gamma.logpdf(peak) + np.log(peak) - gamma.a * (np.expm1(t) - t)

    def landmarks(self) -> tuple[Floats, Floats]:
        gamma = self.distribution
        centre = np.log(gamma.a / gamma.rate)
        width = np.sqrt(1 / (gamma.a + SHAPE_OFFSET))
        return centre, np.broadcast_to(width, centre.shape)

    def mean_inverse(self) -> FloatArray:
        """rate / (a - 1), which is infinite unless a > 1."""
        gamma = self.distribution
        return gamma.rate / np.maximum(gamma.a - 1, 0)


@dataclass(frozen=True, eq=False)
class LogitLine(_ConjugateLine):
    """Betas, with u = log(x / (1 - x))."""

    distribution: Beta

    def at(self, u: FloatArray) -> Heights:
        """Floats are dense only near 0, so above a half it works with 1 - x, a Beta(b, a)."""
        beta = self.distribution
        u = u[:, None, None]
        is_upper = u > 0
        mirrored = Beta(np.where(is_upper, beta.b, beta.a), np.where(is_upper, beta.a, beta.b))
        mirrored_u = -abs(u)
        x = special.expit(np.maximum(mirrored_u, -FAR))
        heights = _heights(mirrored, mirrored_u, x, self._log_density(u), dx_du=x * (1 - x))
        return heights._replace(
            cdf=np.where(is_upper[..., 0], heights.sf, heights.cdf),
            sf=np.where(is_upper[..., 0], heights.cdf, heights.sf),
        )

    def _log_density(self, u: FloatArray) -> FloatArray:
        """At a distance t from its peak p, that of u has changed by

            a t - (a + b) log(1 + p (e^t - 1)).

        That keeps its digits if a is the smaller shape, so the other Betas are mirrored.
        """
        beta = self.distribution
        a, b = np.minimum(beta.a, beta.b), np.maximum(beta.a, beta.b)
        p = a / (a + b)
        at_peak = Beta(a, b).logpdf(p) + np.log(p) + np.log1p(-p)
        t = np.where(beta.a > beta.b, -1, 1) * u - np.log(a / b)
        near = np.minimum(t, FAR)
        return at_peak + a * near - (a + b) * np.log1p(p * np.expm1(near)) - b * (t - near)

    def landmarks(self) -> tuple[Floats, Floats]:
        """The logit of a Beta(a, b) is the log of a Gamma(a) less that of a Gamma(b)."""
        beta = self.distribution
        variance = 1 / (beta.a + SHAPE_OFFSET) + 1 / (beta.b + SHAPE_OFFSET)
        return np.log(beta.a / beta.b), np.sqrt(variance)

    def mean_inverse(self) -> FloatArray:
        """(a + b - 1) / (a - 1), which is infinite unless a > 1."""
        beta = self.distribution
        return (beta.a + beta.b - 1) / np.maximum(beta.a - 1, 0)


def _heights(
    distribution: Beta | Gamma,
    u: FloatArray,
    x: FloatArray,
    log_density: FloatArray,
    dx_du: FloatArray,
) -> Heights:
    """The heights at u, given x and dx/du at u or at the nearest point within `FAR`.

    Further down, the cdf goes on falling as exp(a u).
    """
    cdf = distribution.cdf(x) * np.exp(distribution.a * np.minimum(u + FAR, 0))
    density = np.exp(log_density)

    sf = 1 - cdf
    is_inexact = cdf > NEARLY_ALL

    def inexact_cells(values: Floats) -> FloatArray:
        return np.broadcast_to(values, sf.shape)[is_inexact]

    sf[is_inexact] = distribution.map(inexact_cells).sf(inexact_cells(x))
    dx_du = dx_du * (abs(u) < FAR)
    return Heights(cdf[..., 0], sf[..., 0], density[..., 0], dx_du[..., 0])


LINES: Mapping[type[ArrayDistribution], type[Line]] = {Beta: LogitLine, Gamma: LogLine}
"""The distributions that have a better scale than their own."""


def line_for(distribution: ArrayDistribution) -> Line:
    return LINES.get(type(distribution), PlainLine)(distribution)
