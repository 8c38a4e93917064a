"""Hamiltonian Monte Carlo (Duane et al., 1987; Neal, 2011), with moves for tails and modes.

Trajectories alone are slow in heavy tails, where the gradient is faint, and seldom cross from one
mode to another. So they run in coordinates that shorten the tails, and each is preceded by a jump,
a stretch and some hops.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesfit._numeric import FloatArray
from bayesfit._progress import progress_bar
from bayesfit._sampling.coordinates import TailCoordinates
from bayesfit._sampling.metropolis import Chains, Hops
from bayesfit._sampling.normals import refit_normal
from bayesfit._sampling.proposal import StudentMixture

FIRST_STEP = 0.9
"""In posterior sds, for one dimension. In d dimensions it shrinks as d^(-1/4) (Neal, 2011)."""
LOG_STEP_JITTER = (-1, 0.3)
"""Each chain's step is scaled by 0.37 to 1.35. The short ones get into narrow regions."""
DURATION = (1.5, 3)
"""The range of a trajectory's time. On a standard normal, pi / 2 gives an independent draw, and
pi its mirror image. A random time keeps a trajectory from always coming back to its start.
"""
TYPICAL_DURATION = 2.5
"""For the budget: about the mean of that range, once it is rounded up to whole steps."""
MOST_STEPS = 40
"""Of a trajectory, which bounds a draw's cost however small the step becomes."""
MOST_HOPS = 8
"""In one iteration. They then cost about as much as its trajectory."""

DIVERGENCE = 1000.0
"""A trajectory whose energy rises by this much has run away, as in Stan."""
MOST_DIVERGENT = 0.002
"""The share of trajectories that may do so. More mark a region that the chains cannot enter."""


class Window(NamedTuple):
    """A part of the warm-up. The step is tuned in each, and after some the metric is refitted."""

    length: int
    refits: bool


WINDOWS = (
    Window(15, refits=True),
    Window(20, refits=False),
    Window(35, refits=True),
    Window(60, refits=True),
    Window(20, refits=False),
)
"""They grow as the metric improves. The last one tunes the step to the final metric."""
WINDOW_BURN_IN = 0.25
"""The share of a window that a refit leaves out, as the step is still settling."""
TARGET_ACCEPTANCE = 0.8
"""Of trajectories, as in Stan."""
LEAST_INSIDE = 0.3
"""If no greater share of the trajectories ends inside the support, the step is too long."""
SHORTER = 0.6
"""What the step is multiplied by if trajectories diverge."""
MOST_SHORTENINGS = 4
"""By then the step is an eighth of what it was. A funnel makes any step diverge."""


@dataclass(eq=False)
class Hamiltonian:
    """Call `warm_up`, and then read `states`. Nothing adapts in between, so chains are Markov."""

    chains: Chains
    gradient: Callable[[FloatArray], FloatArray]
    proposal: StudentMixture
    """For jumps."""
    origin: FloatArray
    """The point from which any heavy tails radiate."""
    hops: Hops
    tails: TailCoordinates
    """Those in which trajectories run."""
    n_trajectories: int = 0
    divergences: int = 0
    n_shortenings: int = 0

    method = "Hamiltonian Monte Carlo"

    def __post_init__(self) -> None:
        normals = self.proposal.normals
        heaviest = normals[[int(normals.log_masses.argmax())]]
        centre, steps = heaviest.centres, heaviest.factors[0].T
        self.factor = (self.tails.new(centre + steps) - self.tails.new(centre - steps)).T / 2
        """A root of the covariance in the tails' coordinates: the inverse of the metric."""
        self.step: float = FIRST_STEP * normals.dimension**-0.25

    def evaluations(self, gradient_cost: int) -> float:
        """About how many values of the log density a draw takes, if a gradient takes so many."""
        gradients = min(MOST_STEPS, TYPICAL_DURATION / self.step)
        return 3 + min(MOST_HOPS, len(self.hops.coordinates)) + gradient_cost * gradients

    def states(self) -> Iterator[FloatArray]:
        """The chains' points after each iteration, for ever."""
        while True:
            self._iterate()
            yield self.chains.points

    def has_failed(self) -> bool:
        return self.divergences > MOST_DIVERGENT * self.n_trajectories

    def shorten_step(self) -> bool:
        """Begin again with a shorter step, unless that has been tried enough."""
        if self.n_shortenings == MOST_SHORTENINGS:
            return False
        self.n_shortenings += 1
        self.step *= SHORTER
        self.n_trajectories = self.divergences = 0
        return True

    def warm_up(self) -> None:
        """Steer the log step towards the target acceptance rate (Robbins and Monro, 1951).

        The gain is 3 / (3 + iteration)^0.6, and starts afresh in each window.
        """
        with progress_bar("warm-up", sum(window.length for window in WINDOWS)) as progress:
            for window in WINDOWS:
                self.n_trajectories = self.divergences = 0
                visited = []
                for iteration in range(window.length):
                    excess = self._iterate() - TARGET_ACCEPTANCE
                    self.step *= np.exp(excess * 3 / (3 + iteration) ** 0.6)
                    visited.append(self.chains.points)
                    progress.update()
                if window.refits:
                    self._refit(np.concatenate(visited[int(WINDOW_BURN_IN * window.length) :]))
        while self.has_failed() and self.shorten_step():
            for _ in range(WINDOWS[-1].length):
                self._iterate()
        self.n_trajectories = self.divergences = 0

    def _refit(self, visited: FloatArray) -> None:
        """Take the metric and the proposal from the points that the chains have visited."""
        points = self.tails.new(visited)
        _, self.factor = refit_normal(np.median(points, axis=0), self.factor, points)
        self.proposal = self.proposal.fitted_to(visited)

    def _iterate(self) -> float:
        """It returns the trajectories' acceptance rate."""
        chains = self.chains
        chains.jump(self.proposal)
        chains.stretch(self.origin)
        for k in chains.rng.permutation(len(self.hops.coordinates))[:MOST_HOPS]:
            chains.hop(self.hops, k)
        return self._trajectory()

    def _trajectory(self) -> float:
        """Follow Hamilton's equations from a fresh momentum, and return the acceptance rate.

        The leapfrog rule is reversible and keeps volume, so the correction is only the fall in
        kinetic energy, |p|^2 / 2, with the Jacobian of the tails' coordinates.
        """
        chains, rng = self.chains, self.chains.rng
        start = self.tails.new(chains.points)
        step = self.step * np.exp(rng.uniform(*LOG_STEP_JITTER, (len(start), 1)))
        momentum = rng.standard_normal(start.shape)
        n_steps = int(np.clip(np.ceil(rng.uniform(*DURATION) / self.step), 1, MOST_STEPS))
        end, last_momentum = self._leapfrog(start, momentum, step, n_steps)

        proposals = self.tails.old(end)
        log_densities = chains.log_density(proposals)
        log_correction = ((momentum**2).sum(axis=1) - (last_momentum**2).sum(axis=1)) / 2
        log_correction += self.tails.log_jacobian(end) - self.tails.log_jacobian(start)
        # To step over the edge of the support is no divergence, and happens at any step.
        is_inside = np.isfinite(log_densities)
        fall = np.where(is_inside, chains.log_densities - log_densities, 0)
        has_diverged = ~(fall - log_correction < DIVERGENCE)
        self.divergences += int(has_diverged.sum())
        self.n_trajectories += len(start)

        probability, _ = chains.accept(proposals, log_densities, log_correction)
        counts = is_inside | has_diverged
        return float(probability[counts].mean()) if counts.mean() > LEAST_INSIDE else 0.0

    def _leapfrog(
        self, points: FloatArray, momentum: FloatArray, step: FloatArray, n_steps: int
    ) -> tuple[FloatArray, FloatArray]:
        """The points and momenta after `n_steps`, with a half step of the momentum at each end.

        The momentum is in the coordinates that `factor` whitens.
        """

        def force(u: FloatArray) -> FloatArray:
            return self.tails.gradient(u, self.gradient(self.tails.old(u))) @ self.factor

        momentum = momentum + step / 2 * force(points)
        for taken in range(1, n_steps + 1):
            points = points + step * (momentum @ self.factor.T)
            kick = step if taken < n_steps else step / 2
            momentum = momentum + kick * force(points)
        return points, momentum
