"""Markov chains for any log density, many of them advanced as one array, and their plain moves.

Each move leaves the density invariant, and so does any sequence of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit._differences import LogDensity
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.pareto import pareto_k
from bayesfit._sampling.proposal import StudentMixture

CHAINS = 32
"""They share each call of the log density, which spreads Python's overhead over that many draws."""
SCATTER = 2.0
"""In sds of a mode. Chains start wider apart than draws would be, so that R-hat can see."""
SCATTER_HALVINGS = 8
"""Of a start's distance from its mode, until the density there is not absurdly low."""
STRETCH = 1.5
"""The largest sd of a stretch's log factor, times the root of the dimension."""

BATCH_LENGTH = 50
"""Iterations of independence Metropolis whose proposals are evaluated in one call."""
MOST_PARETO_K = 0.5
"""With a heavier tail the weights have no variance, and chains stick or miss a tail."""
HEAVY_WEIGHT = 25.0
"""Over the mean weight. If none is so heavy, the weights have no tail to speak of."""


class Hops(NamedTuple):
    """Coordinates that can have two modes, with a rough centre and scale for each of the two."""

    coordinates: IntArray
    centres: FloatArray
    """A row of two for each coordinate."""
    scales: FloatArray


class Chains:
    """The chains' points, as rows, and the log density at each."""

    def __init__(
        self, log_density: LogDensity, points: FloatArray, rng: np.random.Generator
    ) -> None:
        self.log_density = log_density
        self.rng = rng
        self.points = points
        self.log_densities = log_density(points)

    @classmethod
    def around(cls, log_density: LogDensity, modes: Normals, rng: np.random.Generator) -> "Chains":
        """Scattered about the modes, which take the chains in turn.

        A normal's log density falls by about SCATTER^2 d / 2 at such a start. One at which it falls
        by much more, as beyond a wall, is drawn in.
        """
        own = np.arange(CHAINS) % len(modes)
        standard = rng.standard_normal((CHAINS, modes.dimension, 1))
        steps = SCATTER * np.array([modes.factors[k] @ z for k, z in zip(own, standard)])[..., 0]
        centres = modes.centres[own]
        lowest = log_density(centres) - SCATTER**2 * (modes.dimension + 2)
        for _ in range(SCATTER_HALVINGS):
            is_low = ~(log_density(centres + steps) > lowest)
            if not is_low.any():
                break
            steps[is_low] /= 2
        steps[is_low] = 0
        return cls(log_density, centres + steps, rng)

    def accept(
        self, proposals: FloatArray, log_densities: FloatArray, log_correction: FloatArray
    ) -> tuple[FloatArray, BoolArray]:
        """Move each chain with the probability min(1, density ratio * correction).

        This is the Metropolis-Hastings rule. It returns those probabilities, and which chains have
        moved. A proposal at which the ratio is NaN is rejected.
        """
        log_ratio = log_densities - self.log_densities + log_correction
        probability = np.exp(np.minimum(np.where(np.isnan(log_ratio), -np.inf, log_ratio), 0))
        has_moved = self.rng.random(len(self.points)) < probability
        self.points = np.where(has_moved[:, None], proposals, self.points)
        self.log_densities = np.where(has_moved, log_densities, self.log_densities)
        return probability, has_moved

    def jump(self, proposal: StudentMixture, length: int = 1) -> tuple[FloatArray, FloatArray]:
        """Iterations of independence Metropolis: the points visited, and the proposals' weights.

        With q the proposal's density, the correction is q(current) / q(proposed) (Tierney, 1994).
        The proposals do not depend on the state, so all of them are evaluated at once.
        """
        proposals = proposal.sample(self.rng, length * len(self.points))
        log_densities = self.log_density(proposals)
        log_q = proposal.logpdf(proposals)
        log_q_current = proposal.logpdf(self.points)
        visited = []
        for batch in np.arange(len(proposals)).reshape(length, -1):
            log_correction = log_q_current - log_q[batch]
            _, has_moved = self.accept(proposals[batch], log_densities[batch], log_correction)
            log_q_current = np.where(has_moved, log_q[batch], log_q_current)
            visited.append(self.points)
        return np.array(visited), log_densities - log_q

    def stretch(self, origin: FloatArray) -> None:
        """Scale the distance from the origin by e^s. The correction is the Jacobian, e^(d s).

        That is a random walk in the log of the radius, which suits a heavy tail.
        """
        count, dimension = self.points.shape
        widest = STRETCH * self.rng.standard_normal(count) / np.sqrt(dimension)
        log_factor = widest * self.rng.random(count)
        proposals = origin + (self.points - origin) * np.exp(log_factor)[:, None]
        self.accept(proposals, self.log_density(proposals), dimension * log_factor)

    def hop(self, hops: Hops, k: int) -> None:
        """Propose coordinate number k of `hops` afresh, from a Cauchy at either of its modes."""
        j, centres, scales = hops.coordinates[k], hops.centres[k], hops.scales[k]

        def log_q(points: FloatArray) -> FloatArray:
            standard = (points[:, [j]] - centres) / scales
            return np.asarray(np.log((1 / scales / (1 + standard**2)).sum(axis=1)))

        count = len(self.points)
        which = self.rng.integers(2, size=count)
        proposals = self.points.copy()
        proposals[:, j] = centres[which] + scales[which] * self.rng.standard_cauchy(count)
        self.accept(proposals, self.log_density(proposals), log_q(self.points) - log_q(proposals))


class Independence:
    """Independence Metropolis. It needs no gradient, and is hard to beat under a good proposal."""

    method = "independence Metropolis"

    def __init__(self, chains: Chains, proposal: StudentMixture) -> None:
        self.chains = chains
        self.proposal = proposal
        self._log_weights: list[FloatArray] = []

    def states(self) -> Iterator[FloatArray]:
        """The chains' points after each iteration, for ever."""
        while True:
            visited, log_weights = self.chains.jump(self.proposal, BATCH_LENGTH)
            self._log_weights.append(log_weights)
            yield from visited

    @property
    def pareto_k(self) -> float:
        return pareto_k(np.concatenate(self._log_weights))

    def has_failed(self) -> bool:
        return has_heavy_tail(np.concatenate(self._log_weights))


def efficiency(log_weights: FloatArray) -> float:
    """The effective number of the weights (Kish, 1965), as a share of their number."""
    return float(np.nan_to_num(1 / (special.softmax(log_weights) ** 2).sum() / len(log_weights)))


def has_heavy_tail(log_weights: FloatArray) -> bool:
    """Whether the weights show that the proposal's tail is lighter than the density's."""
    heaviest = special.softmax(log_weights).max() * len(log_weights)
    return not (heaviest < HEAVY_WEIGHT or pareto_k(log_weights) < MOST_PARETO_K)
