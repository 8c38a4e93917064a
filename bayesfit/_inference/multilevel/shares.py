"""A Dirichlet population's mean shares, which may be hundreds, given its spread.

Given the sum of the alphas, the likelihood is a product with a factor for each alpha, and each
factor is close to a Gamma density. So the best shares take a few steps of Newton's method, and
independent Gammas divided by their sum (a scaled Dirichlet) are close to the shares' posterior.
That leaves a search or a table in the spread alone, and importance weights make it exact.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfit._distributions.draws import Draws
from bayesfit._distributions.tabulated import Tabulated
from bayesfit._functions.results import Diagnostic, Evidence
from bayesfit._inference.multilevel import nodes
from bayesfit._model.model import Model
from bayesfit._multilevel.populations import DirichletPopulation
from bayesfit._numeric import FloatArray, deviance, stirling
from bayesfit._sampling.accuracy import TARGET_ESS
from bayesfit._sampling.table import Table, interpolate, subdivided
from bayesfit.parameters import Support

MOST_STEPS = 100
"""A safeguard. About ten are taken."""
TOLERANCE = 1e-11
"""In a log share. The search ends with a step shorter than this."""
LONGEST_STEP = 2.0
"""In a log share. The straight line in logs is trusted only so far."""
DIFFERENCE = 1e-3
"""In log alpha, for the slope of a log slope."""
LEAST_ELASTICITY = 0.01
"""It is about 1 / log(count / alpha) or more, and a step is divided by it."""
WIDENING = 0.3
"""Over the root of the number of shares, the part of each Gamma's shape that the proposal gives up
to have wider tails than the posterior. That costs about 2% of the draws."""
DRAWS = (8000, 60_000)
"""The fewest and the most. The most put the end of an interval within about 0.01 sd."""
DRAW_CELLS = 3e6
"""Draws times shares, between those limits."""
MOST_DRAW_CELLS = 1.5e7
"""The same for a second try, if the weights are uneven, as with many shares in few groups."""
MARGIN = 1.5
"""That try aims so much higher than it must, since the first gives only a rough measure."""
KNOTS = 3
"""In each interval of the table, between which the proposal is interpolated."""


@dataclass(frozen=True, eq=False)
class SharesSample:
    """Weighted draws of the shares and the spread, in the order of the spread."""

    theta: FloatArray
    log_weights: FloatArray
    spread_order: float
    """From which the spread has no moments."""

    @cached_property
    def weights(self) -> FloatArray:
        return np.asarray(special.softmax(self.log_weights))

    @property
    def distribution(self) -> Draws:
        indices = np.full((2, self.theta.shape[1]), np.inf)
        indices[1, -1] = self.spread_order
        return Draws.weighted(self.theta[None], self.log_weights[None], indices)

    @property
    def ess(self) -> float:
        return float(1 / (self.weights @ self.weights))

    @property
    def diagnostic(self) -> Diagnostic:
        status = "converged" if self.ess >= TARGET_ESS else "max_iter"
        size = len(self.theta)
        return Diagnostic("importance sampling", status, size, ess=self.ess, mcse=self.ess**-0.5)

    @property
    def evidence(self) -> Evidence:
        size = len(self.theta)
        value = special.logsumexp(self.log_weights) - np.log(size)
        return Evidence(np.full(1, value), np.full(1, np.sqrt(max(1 / self.ess - 1 / size, 0))))

    def at_levels(self, levels: FloatArray) -> FloatArray:
        """The draws at some shares of the total weight."""
        up_to = np.cumsum(self.weights)
        return self.theta[np.searchsorted(up_to, levels * up_to[-1])]

    def draw(self, rng: np.random.Generator, size: int) -> FloatArray:
        return self.at_levels((rng.permutation(size) + rng.random()) / max(size, 1))


@dataclass(frozen=True, eq=False)
class Shares:
    """Its points z have one coordinate, the spread's."""

    model: Model

    @property
    def _function(self) -> DirichletPopulation:
        assert isinstance(self.model.function, DirichletPopulation)
        return self.model.function

    @property
    def _support(self) -> Support:
        return self.model.transform.pieces[-1].support

    def _peak(self, spreads: FloatArray, power: int) -> tuple[FloatArray, FloatArray]:
        """The shares that maximise the likelihood times prod(share^power), and the Gammas' shapes.

        There the slope is the same in each alpha. Its log is nearly straight in log alpha, and
        falls at a rate between 0 and 1, the elasticity.
        """
        function = self._function
        weight = function.weight_at(spreads)
        counts = function.counts.sum(0) + power
        is_seen = counts > 0

        def log_slopes(shares: FloatArray) -> FloatArray:
            alpha = weight * np.where(is_seen, shares, 1)
            return np.log(np.where(is_seen, function.slopes(alpha) + power / alpha, 1))

        shares = np.tile(counts / counts.sum(), (len(spreads), 1))
        for _ in range(MOST_STEPS):
            logs = log_slopes(shares)
            fall = logs - log_slopes(shares * np.exp(DIFFERENCE))
            elasticity = np.clip(fall / DIFFERENCE, LEAST_ELASTICITY, 1)
            # With this common goal the steps leave the total unchanged, to first order.
            goal = np.average(logs, axis=1, weights=shares / elasticity, keepdims=True)
            steps = np.clip((logs - goal) / elasticity, -LONGEST_STEP, LONGEST_STEP) * is_seen
            shares = shares * np.exp(steps)
            shares /= shares.sum(1, keepdims=True)
            if abs(steps).max() < TOLERANCE:
                break
        return shares, weight * shares * np.exp(logs) * elasticity

    # The MLE and the MAP, which have the same shares at any one spread

    def best(self, z: FloatArray) -> FloatArray:
        spreads = self._support.constrain(z)
        return np.hstack([self._peak(spreads[:, 0], power=0)[0], spreads])

    def profile(self, z: FloatArray) -> FloatArray:
        values = self.model.log_posterior(self.best(z)[:, None], with_flat=False)[:, 0]
        return np.where(np.isnan(values), -np.inf, values)

    def standard_errors(self, theta: FloatArray) -> FloatArray:
        """Of the best shares, if the spread were known. A share of 0 or 1 has none."""
        (shares,), (shapes,) = self._peak(theta[:, -1], power=0)
        free = np.where(shares > 0, shares**2 / shapes, 0)
        return np.where((shares > 0) & (shares < 1), np.sqrt(free - free**2 / free.sum()), np.nan)

    # The posterior

    def _log_density(self, z: FloatArray, shares: FloatArray) -> FloatArray:
        theta = np.hstack([shares, self._support.constrain(z)])
        values = self.model.log_posterior(theta[:, None], with_flat=True)[:, 0]
        return np.where(np.isnan(values), -np.inf, values + self._support.log_jacobian(z))

    def _proposal(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The centres and the shapes."""
        centres, shapes = self._peak(self._support.constrain(z)[:, 0], power=1)
        return centres, shapes * (1 - WIDENING / np.sqrt(shapes.shape[1]))

    def _rough_marginal(self, z: FloatArray) -> FloatArray:
        """It would be exact if the proposal were."""
        centres, shapes = self._proposal(z)
        return self._log_density(z, centres) - _log_scaled_dirichlet(centres, centres, shapes)

    def sample(self, starts: FloatArray, rng: np.random.Generator) -> SharesSample | None:
        """None if the posterior is improper."""
        function = self._function
        peak = nodes.rough_mode(self._rough_marginal, starts, function.magnitude)
        table = nodes.table_at(self._rough_marginal, peak, function.work)
        assert table is not None
        if not table.is_proper:
            return None
        n_shares = function.counts.shape[1]
        size = int(np.clip(DRAW_CELLS / n_shares, *DRAWS))
        sample = self._weighted(table, size, rng)
        needed = int(min(MARGIN * size * TARGET_ESS / sample.ess, MOST_DRAW_CELLS / n_shares))
        is_enough = sample.ess >= TARGET_ESS or needed <= size
        return sample if is_enough else self._weighted(table, needed, rng)

    def _weighted(self, table: Table, size: int, rng: np.random.Generator) -> SharesSample:
        levels = (np.arange(size) + 0.5) / size
        z = np.vstack(
            [
                table.draw(own[:, None])
                for own in np.array_split(levels, 1 + size // nodes.MOST_NODES)
            ]
        )

        knots = subdivided(table.axes[0], KNOTS)
        centres, shapes = (
            np.exp([np.interp(z[:, 0], knots, line) for line in np.log(own).T]).T
            for own in self._proposal(knots[:, None])
        )
        centres /= centres.sum(1, keepdims=True)
        shares = centres * rng.standard_gamma(shapes) / shapes
        shares /= shares.sum(1, keepdims=True)

        of_spread = interpolate(table.axes[0], table.values, z[:, 0]) - table.log_integral
        of_proposal = of_spread + _log_scaled_dirichlet(shares, centres, shapes)
        theta = np.hstack([shares, self._support.constrain(z)])
        log_weights = self._log_density(z, shares) - of_proposal
        return SharesSample(theta, log_weights, self._spread_order(table))

    def _spread_order(self, table: Table) -> float:
        rough = Tabulated(*table.marginal(0), self._support.constrain, self._support.unconstrain)
        if np.isinf(rough.mean()).any():
            return 1
        return 2 if np.isinf(rough.sd()).any() else np.inf


def _log_scaled_dirichlet(
    shares: FloatArray, centres: FloatArray, shapes: FloatArray
) -> FloatArray:
    """The density of Gammas with these means and shapes, once they are divided by their sum.

    With x = shapes * shares / centres, x / sum(x) is Dirichlet. As for any Dirichlet, Poisson
    deviances keep the digits of huge shapes.
    """
    x = shapes * shares / centres
    total = shapes.sum(1)
    expected = x * (total / x.sum(1))[:, None]
    by_share = np.log(shapes / shares) - stirling(shapes) - deviance(shapes, expected)
    return np.asarray(by_share.sum(1) + stirling(total) - np.log(total))
