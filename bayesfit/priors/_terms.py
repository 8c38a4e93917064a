"""A prior on a regression's coefficients, as the engines see it: independent terms."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.symmetric import ElasticNet, Laplace, Normal, Symmetric
from bayesfit._numeric import Array


class Term(NamedTuple):
    """The distribution of the coefficients at `positions`."""

    positions: Array
    distribution: ArrayDistribution


class Noise(NamedTuple):
    """An InverseGamma(shape, scale) prior on the variance; with both zero, flat in log sd.

    If `shared`, the terms' covariance is multiplied by the variance.
    """

    shape: Array = 0.0
    scale: Array = 0.0
    shared: bool = False
    mode_in_log: bool = True
    """Whether the MAP is taken in log sd, as it is when the prior says nothing of the noise."""


@dataclass(frozen=True, eq=False)
class JointPrior:
    """Coefficients that no term covers are flat."""

    size: int
    terms: tuple[Term, ...] = ()
    noise: Noise = Noise()  # noqa: RUF009
    jeffreys: bool = False
    power: float = 1.0
    """What the terms' log density is multiplied by, in the search for a mode."""

    def to_the_power(self, k: float) -> "JointPrior":
        """The prior with k times its log density. It need not be proper, so it has only a mode."""
        noise = self.noise
        if np.any(noise.shape):
            # The joint density has the variance to the power -(shape + extra).
            extra = 1 + (self.size - len(self.flat)) / 2 if noise.shared else 1
            noise = noise._replace(shape=k * (noise.shape + extra) - extra, scale=k * noise.scale)
        return replace(self, noise=noise, power=k * self.power)

    def group(self, g: int) -> "JointPrior":
        shape, scale = (np.ravel(v)[g if np.size(v) > 1 else 0] for v in self.noise[:2])
        terms = tuple(
            Term(index, distribution.of_groups([g])) for index, distribution in self.terms
        )
        return replace(self, terms=terms, noise=self.noise._replace(shape=shape, scale=scale))

    @property
    def is_flat(self) -> Array:
        """For each coefficient, whether no term covers it."""
        flat = np.ones(self.size, bool)
        for index, _ in self.terms:
            flat[index] = False
        return flat

    @property
    def flat(self) -> Array:
        """The positions of the flat coefficients."""
        return np.flatnonzero(self.is_flat)

    def all_are(self, *kinds: type[ArrayDistribution]) -> bool:
        return all(isinstance(distribution, kinds) for _, distribution in self.terms)

    @property
    def is_gaussian(self) -> bool:
        return self.all_are(Normal, MultivariateNormal)

    @property
    def is_log_concave(self) -> bool:
        return self.all_are(Normal, MultivariateNormal, Laplace, ElasticNet)

    def centre(self) -> Array:
        """The prior's medians, of shape (1 or groups, coefficients); zero where it is flat."""
        centre = np.zeros(
            (max([1] + [distribution.shape[0] for _, distribution in self.terms]), self.size)
        )
        for index, distribution in self.terms:
            centre[:, index] = (
                distribution.loc
                if isinstance(distribution, Symmetric | MultivariateNormal)
                else distribution.quantile(0.5)
            )
        return centre

    def gaussian_root(self) -> Array:
        """For Gaussian terms, the rows U with which U @ (theta - centre) is standard normal."""
        groups = len(self.centre())
        root, row = np.zeros((groups, self.size - len(self.flat), self.size)), 0
        for index, distribution in self.terms:
            rows = np.arange(row, row := row + len(index))
            if isinstance(distribution, MultivariateNormal):
                root[:, rows[:, None], index] = distribution.root
            else:
                root[:, rows, index] = 1 / distribution.sd()
        return root

    def logpdf(self, theta: Array) -> Array:
        """One group's log density at each row of `theta`."""
        total = np.zeros(len(theta))
        for index, distribution in self.terms:
            total += distribution.joint_logpdf(theta[:, None, index])[:, 0]
        return total
