"""Gibbs sampling for linear regression under priors that are scale mixtures of Gaussians.

A Laplace, elastic net or Student's t coefficient is Gaussian given a random precision. Given those
precisions the model is a ridge regression, and given the coefficients each precision and the noise
variance have a known distribution. For the Laplace prior this is the sampler of Park and Casella
(2008), except that the prior does not scale with the noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import Squares
from bayesfit._functions.results import Posterior
from bayesfit._inference.posterior.draws import sampled_posterior
from bayesfit._inference.posterior.duals import Duals
from bayesfit._inference.posterior.notes import with_note_on_modes
from bayesfit._inference.posterior.other_modes import at_prior_centre
from bayesfit._inference.posterior.targets import Target
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, triangle
from bayesfit._sampling.chains import run_chains
from bayesfit._sampling.metropolis import Chains
from bayesfit._sampling.proposal import StudentMixture

SWEEP_WORK = 2e7
"""Arithmetic operations in a sweep of all the chains: enough to outweigh Python's overhead."""
LEAST_CHAINS = 8
"""So that R-hat has chains to compare, and the evidence's standard error has four."""
MOST_CHAINS = 64
"""Every chain has its own burn-in, which is wasted work."""
MANY_CHAINS = 32
"""For a wide X, whose products with all the chains at once are then quicker for each."""
MOST_WORK_FOR_MANY_CHAINS = 5e7
"""With more for a draw, the budget would leave each of so many chains too short."""
WORK_PER_COEFFICIENT = 3000
"""For the budget: a draw's random numbers and bookkeeping, counted as arithmetic operations."""
WORK_PER_COEFFICIENT_IF_WIDE = 2000
"""The same where no square matrix of the coefficients has to be built."""

BURN_IN = 30
"""Sweeps that are dropped. Few are needed, since the chains start at the mode."""
LONG_BURN_IN = 100
"""The same with unknown noise or a wide X, where the mode can be far from a typical draw."""
OVER_RELAXATION = 0.5
"""For a wide X. A large coefficient and its precision hold each other in place, which this loosens.
With more, the small coefficients' tails would be the slowest to mix.
"""
JUMP_DF = 8
"""A jump's t has this many degrees of freedom, plus the dimension: it is nearly normal."""
MOST_HOPPING = 100
"""Coefficients hop one at a time in Python, which with more would take most of a sweep's time."""


def posterior(task: Task) -> Posterior:
    survey = task.survey
    starts, jumps = _starts_and_jumps(task)
    gibbs = Gibbs(task.model, starts, jumps, task.rng)
    run = run_chains(gibbs.states(), survey.tails.indices, "Gibbs", gibbs.work, lambda: False)

    def points() -> FloatArray:
        return survey.target.coordinates(run.draws.chains)

    found = sampled_posterior(task, run, "Gibbs", points)
    return found if jumps is None else with_note_on_modes(survey, found)


def _starts_and_jumps(task: Task) -> tuple[FloatArray, "_Jumps | None"]:
    """Chains start at every mode that matters. If there are several, they jump between them.

    They also start at the prior's centre, unless they could be caught in a light mode on the way.
    """
    model, survey, mode = task.model, task.survey, task.default_mode
    starts, jumps = mode.best, None
    if survey.may_have_several_modes:
        starts = survey.target.parameters(survey.modes.centres)
        if len(starts) > 1:
            target = survey.target.smallest()
            modes = survey.modes.leading(target.dimension)
            jumps = _Jumps(target, StudentMixture(modes, JUMP_DF + target.dimension))
        if survey.has_light_modes:
            return starts, jumps
    if survey.is_log_concave:
        return starts, jumps
    return np.vstack([starts, at_prior_centre(model, mode.best[0])]), jumps


@dataclass(eq=False)
class _Jumps:
    """Independence Metropolis for the coefficients, with the precisions and noise integrated out.

    Both are drawn afresh straight after it, so the sweep still leaves the posterior invariant.
    """

    target: Target
    proposal: StudentMixture

    def points(self, theta: FloatArray) -> FloatArray:
        """The coefficients in the target's coordinates."""
        return self._coordinates.centre(theta)

    def __call__(self, theta: FloatArray, rng: np.random.Generator) -> FloatArray:
        chains = Chains(self.target.log_density, self.points(theta), rng)
        chains.jump(self.proposal)
        return self._coordinates.uncentre(chains.points)

    @cached_property
    def _coordinates(self) -> Coordinates:
        """Unlike the sweep's own, they are not centred if the intercept's prior has a kink."""
        return self.target.model.conditional().cost.coordinates


class _HeavyTailed(NamedTuple):
    """A coefficient that can have two modes, with its own prior and its column of X."""

    position: int
    prior: ArrayDistribution
    column: FloatArray
    sum_of_squares: float


class Gibbs:
    """The sampler, with its chains as the rows of each array.

    X and y stand in for the data: they are its triangular factor, which gives the same sums of
    squares in few rows. Their first row is that of the means. The coefficients are z in centred
    coordinates, where the intercept is independent of the slopes, and theta in the user's.
    """

    def __init__(
        self, model: Model, starts: FloatArray, jumps: _Jumps | None, rng: np.random.Generator
    ) -> None:
        function = model.linear
        assert function is not None
        self.rng = rng
        self.jumps = jumps
        self.noise = model.noise
        self.prior = model.coefficient_prior
        self.prior_centre = self.prior.centre()[0]
        self.first_slope = int(function.intercept)
        self.has_intercept_prior = function.intercept and 0 not in self.prior.flat

        self.cost = Squares.of(function.factor, function.intercept, centred=True)
        no_intercept = np.zeros((len(self.cost.design), self.first_slope))
        self.X = np.vstack([self.cost.top, np.hstack([no_intercept, self.cost.design])])
        self.y = np.append(self.cost.level, self.cost.target)
        self.heavy_tailed = self._find_heavy_tailed()

        n_rows, n_columns = self.X.shape
        only_intercept_is_flat = np.array_equal(self.prior.flat, np.arange(self.first_slope))
        self.is_wide = n_rows < n_columns and only_intercept_is_flat
        least_chains = LEAST_CHAINS
        if self.is_wide:
            self.work = 2 * n_rows**2 * n_columns + WORK_PER_COEFFICIENT_IF_WIDE * n_columns
            self.duals = Duals(self.X[self.first_slope :, self.first_slope :])
            if self.work < MOST_WORK_FOR_MANY_CHAINS:
                least_chains = MANY_CHAINS
        else:
            self.work = n_columns**3 + WORK_PER_COEFFICIENT * n_columns
            self.gram = self.X.T @ self.X

        self.n_chains = int(np.clip(SWEEP_WORK / self.work, least_chains, MOST_CHAINS))
        starts = starts[np.arange(self.n_chains) % len(starts)]
        self.theta = starts[:, :n_columns]
        variances = function.dispersion(starts[:, n_columns:])
        self.variance = np.full(self.n_chains, variances)[:, None]

    def _find_heavy_tailed(self) -> list[_HeavyTailed]:
        """The coefficients that are to hop.

        None does if the intercept has a prior. A slope's hop at a fixed centred intercept moves
        the user's intercept, and the hop does not allow for that prior.
        """
        if self.has_intercept_prior or self.prior.size > MOST_HOPPING:
            return []
        found = []
        for positions, distribution in self.prior.terms:
            if distribution.is_log_concave:
                continue
            for cell, position in enumerate(positions):
                column = self.X[:, position]
                sum_of_squares = float(column @ column)
                if sum_of_squares:
                    prior = distribution.columns([cell])
                    found.append(_HeavyTailed(position, prior, column, sum_of_squares))
        return found

    def states(self) -> Iterator[FloatArray]:
        """After each sweep past the burn-in: theta, and then the variance if it is unknown."""
        is_slow = self.is_wide or self.noise is not None or self.jumps is not None
        burn_in = LONG_BURN_IN if is_slow else BURN_IN
        self.precision = self._draw_precisions(self._away_from_kinks(self.theta))
        if self.jumps is not None:
            self._fit_jumps(self.jumps)
        for sweep in count():
            self._sweep(self.jumps)
            if sweep >= burn_in:
                noise = [] if self.noise is None else [self.noise.as_parameter(self.variance)]
                yield np.hstack([self.theta, *noise])

    def _fit_jumps(self, jumps: _Jumps) -> None:
        """To the chains' draws in their own modes, before jumps have emptied the lighter ones."""
        visited = [jumps.points(self._sweep(None)) for _ in range(BURN_IN + LONG_BURN_IN)]
        jumps.proposal = jumps.proposal.fitted_to(np.concatenate(visited[BURN_IN:]))

    def _sweep(self, jumps: _Jumps | None) -> FloatArray:
        """Draw everything once, and return theta."""
        z = self._draw_coefficients(self.precision)
        self._hop(z)
        self.theta = self.cost.coordinates.uncentre(z)
        if jumps is not None:
            self.theta = jumps(self.theta, self.rng)
            z = self.cost.coordinates.centre(self.theta)
        if self.noise is not None:
            half_rss, _ = self.cost.many(z)
            self.variance = self.noise.sample(2 * half_rss[:, None], self.rng)
        self.precision = self._draw_precisions(self.theta)
        return self.theta

    def _away_from_kinks(self, theta: FloatArray) -> FloatArray:
        """A start in which each lasso coefficient is at least its prior's scale from the kink.

        The mode has exact zeros. They would draw huge precisions, and so stay near zero for long.
        """
        start = theta.copy()
        for positions, distribution in self.prior.terms:
            if np.any(distribution.l1_weight):
                kink = self.prior_centre[positions]
                distance = np.maximum(abs(theta[:, positions] - kink), 1 / distribution.l1_weight)
                start[:, positions] = kink + distance
        return start

    def _draw_precisions(self, theta: FloatArray) -> FloatArray:
        """Each coefficient's prior precision given its value. A flat one's is zero."""
        precision = np.zeros(theta.shape)
        for positions, distribution in self.prior.terms:
            precision[:, positions] = distribution.sample_precision(theta[:, positions], self.rng)
        return precision

    def _draw_coefficients(self, precision: FloatArray) -> FloatArray:
        """A draw of z from the ridge posterior, by perturbing and then solving.

        Add fresh noise to y, and move the prior's centre by a draw from the prior. The ridge
        estimate for those is an exact draw from the posterior (Papandreou and Yuille, 2010).
        """
        noise = np.sqrt(self.variance) * self.rng.standard_normal((self.n_chains, len(self.y)))
        prior_normals = self.rng.standard_normal(precision.shape)
        if not self.is_wide:
            return self._solve_by_columns(precision, self.y + noise, prior_normals)
        # With m for the conditional mean, m - a (z - m) + sqrt(1 - a^2) (draw - m) has the same
        # distribution as z, and lies on the other side of m (Adler, 1981).
        a = OVER_RELAXATION
        shrink = np.sqrt(1 - a**2) / (1 + a)
        near_mean = self._solve_by_rows(precision, self.y + shrink * noise, shrink * prior_normals)
        return (1 + a) * near_mean - a * self.cost.coordinates.centre(self.theta)

    def _solve_by_columns(
        self, precision: FloatArray, y: FloatArray, prior_normals: FloatArray
    ) -> FloatArray:
        """The normal equations (X'X / v + P) z = X'y / v + P m, for the perturbed y and centre m.

        v is the noise variance and P the prior's precision.
        """
        coordinates = self.cost.coordinates
        offset = self.prior_centre - coordinates.uncentre(np.zeros(self.prior.size))
        of_prior = precision * offset + np.sqrt(precision) * prior_normals
        of_data = y @ self.X / self.variance
        right = (of_data + coordinates.centre_gradient(of_prior))[..., None]
        try:
            z = np.linalg.solve(self._posterior_precision(precision), right)
        except np.linalg.LinAlgError:
            # The columns are collinear, and the prior is so weak that the sum rounded it away.
            root = self._posterior_precision_root(precision)
            z = np.linalg.solve(root, np.linalg.solve(root.mT, right))
        return np.asarray(z[..., 0], float)

    def _posterior_precision(self, precision: FloatArray) -> FloatArray:
        """X'X / v + P for each chain."""
        matrix = self.gram / self.variance[..., None]
        slopes = np.arange(self.first_slope, self.prior.size)
        matrix[:, slopes, slopes] += precision[:, self.first_slope :]
        if self.has_intercept_prior:  # the user's intercept is a combination of all of z
            intercept = self.cost.coordinates.centre_gradient(np.eye(1, self.prior.size)[0])
            matrix += precision[:, :1, None] * np.outer(intercept, intercept)
        return matrix

    def _posterior_precision_root(self, precision: FloatArray) -> FloatArray:
        """R with R'R = X'X / v + P. A QR decomposition finds it without forming the sum."""
        data_rows = self.X / np.sqrt(self.variance)[..., None]
        roots = np.sqrt(precision)[..., None] * np.eye(self.prior.size)
        prior_rows = self.cost.coordinates.centre_gradient(roots)
        return triangle(np.concatenate([data_rows, prior_rows], axis=1))

    def _solve_by_rows(
        self, precision: FloatArray, y: FloatArray, prior_normals: FloatArray
    ) -> FloatArray:
        """The same solution, at a cost that is linear in the number of columns.

        With D the prior's variances, the slopes are m + D X' (X D X' + v I)^-1 (y - X m), by
        Woodbury's identity (Bhattacharya, Chakraborty and Mallick, 2016). A flat intercept fits
        the row of the means exactly, so both are left out of that.
        """
        first = self.first_slope
        X = self.duals.X
        prior_sd = precision[:, first:] ** -0.5
        z = np.empty(precision.shape)
        z[:, :first] = y[:, :first] / self.X[0, :first]
        z[:, first:] = self.prior_centre[first:] + prior_sd * prior_normals[:, first:]
        noise_sd = np.sqrt(self.variance)
        residuals = (y[:, first:] - z[:, first:] @ X.T) / noise_sd
        ratios = prior_sd**2 / self.variance
        z[:, first:] += noise_sd * ratios * (self.duals.solve(ratios, residuals) @ X)
        return z

    def _hop(self, z: FloatArray) -> None:
        """Let each heavy-tailed coefficient of z jump, in place, between its two possible modes.

        One is near the prior's centre and one near the data's estimate. Gibbs steps alone seldom
        cross, since a small coefficient draws a large precision, which keeps it small.
        """
        if not self.heavy_tailed:
            return
        residuals = self.y - z @ self.X.T
        for position, prior, column, sum_of_squares in self.heavy_tailed:
            old = z[:, position : position + 1]
            estimate = old + residuals @ column[:, None] / sum_of_squares
            likelihood = Normal(estimate, np.sqrt(self.variance / sum_of_squares))
            new = self._metropolis_step(old, likelihood, prior)
            residuals = residuals - (new - old) * column
            z[:, position] = new[:, 0]

    def _metropolis_step(
        self, old: FloatArray, likelihood: Normal, prior: ArrayDistribution
    ) -> FloatArray:
        """For one coefficient, propose from its likelihood L or its prior p with equal chance.

        The target is L p and the proposal (L + p) / 2, so a value's weight is 1 / (1/L + 1/p) up
        to a constant. The acceptance ratio is the new weight over the old.
        """
        follows_data = self.rng.random(old.shape) < 0.5
        of_data = likelihood.sample(self.rng, 1)[0]
        of_prior = prior.sample(self.rng, self.n_chains)[:, 0]
        proposed = np.where(follows_data, of_data, of_prior)
        both = np.stack([proposed, old])
        log_new, log_old = -np.logaddexp(-likelihood.logpdf(both), -prior.logpdf(both))
        is_accepted = np.log(self.rng.random(old.shape)) < log_new - log_old
        return np.where(is_accepted, proposed, old)
