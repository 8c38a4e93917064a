"""Integrals over several groups' posteriors at once, right in the tails."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Beta
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.grid import gauss_rule
from bayesfit._numeric import Array, slices

FAR = 600.0
"""Beyond e^-600 from a bound floats run out, and a density there is a pure power."""


@dataclass(frozen=True, eq=False)
class Line:
    """A column of distributions on a scale u that they share: the logit for Betas, the log for
    Gammas.
    """

    distribution: ArrayDistribution

    def landmarks(self) -> tuple[Array, Array]:
        """Each distribution's centre and width in u."""
        distribution = self.distribution
        if isinstance(distribution, Beta):
            return np.log(distribution.a / distribution.b), np.sqrt(
                1 / (distribution.a + 0.2) + 1 / (distribution.b + 0.2)
            )
        if isinstance(distribution, Gamma):
            return np.log(distribution.a / distribution.rate), np.sqrt(
                1 / (distribution.a + 0.2)
            ) + 0 * distribution.rate
        low, middle, high = distribution.quantile(np.array([0.16, 0.5, 0.84])[:, None, None])
        return middle, (high - low) / 2

    def at(self, u: Array) -> tuple[Array, Array, Array, Array]:
        """The cdf, the sf and the density in u, as (points, groups); and dx/du."""
        distribution, u = self.distribution, u[:, None, None]
        if not isinstance(distribution, Beta | Gamma):
            parts = (
                distribution.cdf(u),
                distribution.sf(u),
                np.exp(distribution.logpdf(u)),
                np.ones_like(u),
            )
            return parts[0][..., 0], parts[1][..., 0], parts[2][..., 0], parts[3][..., 0]
        flip = (u > 0) & isinstance(distribution, Beta)  # measure from the nearer bound
        depth = np.where(flip, -u, u)
        if isinstance(distribution, Beta):
            distribution = Beta(
                np.where(flip, distribution.b, distribution.a),
                np.where(flip, distribution.a, distribution.b),
            )
            x = special.expit(np.maximum(depth, -FAR))
            stretch = x * (1 - x)
        else:
            x = stretch = np.exp(np.clip(depth, -FAR, FAR))
        beyond = np.exp(distribution.a * np.minimum(depth + FAR, 0))
        near = distribution.cdf(x) * beyond
        far, lost = 1 - near, near > 0.999  # only there does the difference lose digits
        far[lost] = distribution.map(lambda v: np.broadcast_to(v, far.shape)[lost]).sf(
            np.broadcast_to(x, far.shape)[lost]
        )
        density = np.exp(distribution.logpdf(x) + np.log(stretch)) * beyond
        cdf, sf = np.where(flip, far, near), np.where(flip, near, far)
        return cdf[..., 0], sf[..., 0], density[..., 0], stretch[..., 0] * (abs(u[..., 0]) < FAR)

    def edges(self) -> Array:
        """Panels that widen away from each distribution, thinned where several distributions
        ask for the same.
        """
        centre, width = (np.reshape(part, (-1, 1)) for part in self.landmarks())
        ladder = np.array([2, 5, *10 * 4.0 ** np.arange(20)])
        steps = width * np.concatenate([[0], ladder, -ladder])
        places, gaps = (centre + steps).ravel(), np.maximum(abs(steps) / 2, 2 * width).ravel()
        # Snapping to a power of two near the wanted gap merges the edges of like distributions.
        unit = 2.0 ** np.floor(np.log2(gaps))
        edges = np.round(places / unit) * unit
        if isinstance(self.distribution, Beta | Gamma):
            return np.unique(edges)
        least, most = self.distribution.support()
        ends = np.concatenate([np.ravel(least), np.ravel(most)])
        return np.unique(np.clip([*edges, *ends[np.isfinite(ends)]], np.min(least), np.max(most)))


def integrate(integrand: Callable[[Array], Array], edges: Array, size: int) -> Array:
    """Of `size` functions at once, halving panels until each has nine digits of its own."""
    nodes, weights, to_series = gauss_rule()
    left, right, total = edges[:-1], edges[1:], np.zeros(size)
    for depth in range(40):
        values, errors = np.empty((2, len(left), size))
        for part in slices(len(left), 2**16 / size):
            widths = (right - left)[part, None]
            heights = integrand((left[part, None] + widths * nodes).ravel())
            heights = np.nan_to_num(heights, posinf=0).reshape(-1, len(nodes), size)
            values[part] = widths * (weights @ heights)
            errors[part] = widths * abs(to_series[:, -2:].T @ heights).sum(1)
        # Gauss's rule is exact to twice the degree of the series whose last terms are the error.
        rough = (errors > 1e-6 * (total + values.sum(0)) + 1e-290).any(1) & (depth < 39)
        rough &= len(left) < 4000
        total += values[~rough].sum(0)
        if not rough.any():
            break
        left, right = left[rough], right[rough]
        middle = (left + right) / 2
        left, right = np.append(left, middle), np.append(middle, right)
    return total
