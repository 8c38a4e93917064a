"""Markov chains for any log density, many of them advanced as one array.

Independence Metropolis (Tierney, 1994) proposes from a fixed multivariate t. It needs no gradient,
and is hard to beat if the density is close to that t. If too few of its proposals are accepted,
Hamiltonian Monte Carlo takes over (Duane et al., 1987; Neal, 2011).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bayesfit._differences import LogDensity
from bayesfit._numeric import FloatArray
from bayesfit._progress import progress_bar
from bayesfit._sampling.importance import StudentProposal, location_and_factor

CHAINS = 32
"""They share each call of the log density, which spreads Python's overhead over that many draws."""

# Independence Metropolis

EXTRA_DF = 4
"""The t's degrees of freedom are this plus the dimension. In many dimensions a t with few would
propose mostly radii at which a near-normal density has no mass.
"""
BATCH_LENGTH = 50
"""Iterations whose proposals are evaluated in one call."""
TRIALS = 2
"""Trial runs: one to refit the proposal, and one to judge the refitted proposal."""
TRIAL_LENGTH = 40
"""Iterations of a trial. Over all chains they give the acceptance rate to about 0.015."""
TRIAL_BURN_IN = 10
"""The first iterations of a trial, in which some chains are still at the mode."""
LEAST_ACCEPTANCE_TO_REFIT = 0.25
"""Below this rate, a trial has too few distinct points to give a covariance."""
MOST_DIMENSIONS_TO_REFIT = 12
"""With more, a covariance has over 78 entries, and a trial's few hundred points give it poorly."""
LEAST_ACCEPTANCE = 0.45
"""Below this rate the t fits so poorly that chains may stick, and Hamiltonian moves take over."""
COSTLY_GRADIENT = 20
"""In values of the density. A trajectory then costs as much as a hundred independent proposals."""
LEAST_ACCEPTANCE_IF_COSTLY = 0.1
"""With such a gradient, the t is still the quicker way to an effective draw at this rate."""

# Hamiltonian moves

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
MOST_STEPS = 30
"""Of a trajectory, which bounds a draw's cost however small the step becomes."""
JUMP_DF = 3
"""Of the t for jumps. Its heavy tails can reach a far tail or another mode."""
STRETCH = 1.5
"""The largest sd of a stretch's log factor, times the root of the dimension."""

# Tuning the Hamiltonian moves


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
DRAWS_PER_DIMENSION = 10
"""With this many draws to a dimension, a refit believes half of each correlation that it sees."""


class Chains:
    """`CHAINS` chains that start at the `mode`. Call `warm_up`, and then read `states`.

    `factor` is a square root of a first guess at the covariance. It shapes both the t and the
    Hamiltonian metric. `origin` is the point from which any heavy tails radiate.
    """

    def __init__(
        self,
        log_density: LogDensity,
        gradient: Callable[[FloatArray], FloatArray],
        mode: FloatArray,
        factor: FloatArray,
        origin: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        self.log_density = log_density
        self.gradient = gradient
        self.origin = origin
        self.rng = rng
        self.dimension = len(mode)
        # What the warm-up tunes.
        self.centre = mode
        self.factor = factor
        self.step: float = FIRST_STEP * self.dimension**-0.25
        self.is_hamiltonian = False
        # Where the chains are.
        self.points = np.tile(mode, (CHAINS, 1))
        self.log_densities = log_density(self.points)

    @property
    def method(self) -> str:
        return "Hamiltonian Monte Carlo" if self.is_hamiltonian else "independence Metropolis"

    def evaluations(self, gradient_cost: int) -> float:
        """About how many values of the log density a draw takes, if a gradient takes so many."""
        if not self.is_hamiltonian:
            return 1
        gradients = min(MOST_STEPS, TYPICAL_DURATION / self.step)
        return 2 + gradient_cost * gradients

    def states(self) -> Iterator[FloatArray]:
        """The chains' points after each iteration, for ever."""
        while True:
            if self.is_hamiltonian:
                self._hamiltonian_iteration()
                yield self.points
            else:
                visited, _ = self._independence_moves(BATCH_LENGTH, EXTRA_DF + self.dimension)
                yield from visited

    # Warm-up

    def warm_up(self, gradient_cost: int) -> None:
        """Choose the method and tune it. Nothing adapts afterwards, so the chains are Markov."""
        is_small = self.dimension <= MOST_DIMENSIONS_TO_REFIT
        for _ in range(TRIALS):
            visited, acceptance = self._independence_moves(TRIAL_LENGTH, EXTRA_DF + self.dimension)
            if is_small and acceptance > LEAST_ACCEPTANCE_TO_REFIT:
                self._refit(visited[TRIAL_BURN_IN:])
        self.is_hamiltonian = acceptance < (
            LEAST_ACCEPTANCE_IF_COSTLY if gradient_cost > COSTLY_GRADIENT else LEAST_ACCEPTANCE
        )
        if self.is_hamiltonian:
            self._tune_hamiltonian()

    def _tune_hamiltonian(self) -> None:
        """Steer the log step towards the target acceptance rate (Robbins and Monro, 1951).

        The gain is 3 / (3 + iteration)^0.6, and starts afresh in each window.
        """
        with progress_bar("warm-up", sum(window.length for window in WINDOWS)) as progress:
            for window in WINDOWS:
                visited = []
                for iteration in range(window.length):
                    excess = self._hamiltonian_iteration() - TARGET_ACCEPTANCE
                    self.step *= np.exp(excess * 3 / (3 + iteration) ** 0.6)
                    visited.append(self.points)
                    progress.update()
                if window.refits:
                    burn_in = int(WINDOW_BURN_IN * window.length)
                    self._refit(np.array(visited[burn_in:]))

    def _refit(self, visited: FloatArray) -> None:
        """Take the centre and the covariance from the points that the chains have visited.

        The points are whitened by the old factor, and their correlations are shrunk towards zero.
        So with few points the old correlations stay, and only the scales change.
        """
        deviations = visited.reshape(-1, self.dimension) - self.centre
        whitened = np.asarray(np.linalg.solve(self.factor, deviations.T).T, float)
        shift, factor = location_and_factor(whitened)
        if not np.isfinite(factor).all():
            return
        cov = factor @ factor.T
        trust = len(whitened) / (len(whitened) + DRAWS_PER_DIMENSION * self.dimension)
        shrunk = trust * cov + (1 - trust) * np.diag(np.diagonal(cov))
        self.centre = self.centre + self.factor @ shift
        self.factor = self.factor @ np.linalg.cholesky(shrunk)

    # Moves. Each leaves the density invariant, and so does any sequence of them.

    def _accept(
        self, proposals: FloatArray, log_densities: FloatArray, log_correction: FloatArray
    ) -> FloatArray:
        """Move each chain with the probability min(1, density ratio * correction), and return that.

        This is the Metropolis-Hastings rule. A proposal at which the ratio is NaN is rejected.
        """
        log_ratio = np.nan_to_num(log_densities - self.log_densities + log_correction, nan=-np.inf)
        probability = np.exp(np.minimum(log_ratio, 0))
        is_accepted = self.rng.random(CHAINS) < probability
        self.points = np.where(is_accepted[:, None], proposals, self.points)
        self.log_densities = np.where(is_accepted, log_densities, self.log_densities)
        return probability

    def _independence_moves(self, length: int, df: float) -> tuple[FloatArray, float]:
        """The points visited in `length` iterations, and the acceptance rate.

        With q the t's density, the correction is q(current) / q(proposed). The proposals do not
        depend on the state, so all of them are evaluated at once.
        """
        student = StudentProposal(self.centre, self.factor, df)
        proposals = student.sample(self.rng, length * CHAINS)
        log_densities = self.log_density(proposals)
        log_q = student.logpdf(proposals)
        log_q_current = student.logpdf(self.points)
        visited = []
        total_acceptance = 0.0
        for batch in np.arange(len(proposals)).reshape(length, CHAINS):
            log_correction = log_q_current - log_q[batch]
            probability = self._accept(proposals[batch], log_densities[batch], log_correction)
            total_acceptance += probability.mean()
            has_moved = np.all(self.points == proposals[batch], axis=1)
            log_q_current = np.where(has_moved, log_q[batch], log_q_current)
            visited.append(self.points)
        return np.array(visited), float(total_acceptance / length)

    def _hamiltonian_iteration(self) -> float:
        """A jump, a stretch and a trajectory. It returns the trajectories' acceptance rate.

        Trajectories alone are slow in heavy tails, where the gradient is faint, and seldom cross
        from one mode to another. The first two moves make up for that.
        """
        self._independence_moves(1, JUMP_DF)
        self._stretch_move()
        return self._trajectory_move()

    def _stretch_move(self) -> None:
        """Scale the distance from the origin by e^s. The correction is the Jacobian, e^(d s)."""
        widest = STRETCH * self.rng.standard_normal(CHAINS) / np.sqrt(self.dimension)
        log_factor = widest * self.rng.random(CHAINS)
        proposals = self.origin + (self.points - self.origin) * np.exp(log_factor)[:, None]
        self._accept(proposals, self.log_density(proposals), self.dimension * log_factor)

    def _trajectory_move(self) -> float:
        """Follow Hamilton's equations from a fresh momentum, and return the acceptance rate.

        The leapfrog rule is reversible and keeps volume, so the correction is only the change in
        the momentum's density: the fall in kinetic energy, |p|^2 / 2.
        """
        step = self.step * np.exp(self.rng.uniform(*LOG_STEP_JITTER, (CHAINS, 1)))
        momentum = self.rng.standard_normal(self.points.shape)
        duration = self.rng.uniform(*DURATION)
        n_steps = int(np.clip(np.ceil(duration / self.step), 1, MOST_STEPS))
        proposals, last_momentum = self._leapfrog(momentum, step, n_steps)
        log_densities = self.log_density(proposals)
        kinetic_fall = ((momentum**2).sum(axis=1) - (last_momentum**2).sum(axis=1)) / 2
        probability = self._accept(proposals, log_densities, kinetic_fall)
        # A few trajectories cross the edge of the support at any step, so they are not counted.
        is_inside = np.isfinite(log_densities)
        if is_inside.mean() <= LEAST_INSIDE:
            return 0.0
        return float(probability[is_inside].mean())

    def _leapfrog(
        self, momentum: FloatArray, step: FloatArray, n_steps: int
    ) -> tuple[FloatArray, FloatArray]:
        """The points and momenta after `n_steps`, with a half step of the momentum at each end.

        The momentum is in the coordinates that `factor` whitens.
        """
        points = self.points
        momentum = momentum + step / 2 * (self.gradient(points) @ self.factor)
        for taken in range(1, n_steps + 1):
            points = points + step * (momentum @ self.factor.T)
            kick = step if taken < n_steps else step / 2
            momentum = momentum + kick * (self.gradient(points) @ self.factor)
        return points, momentum
