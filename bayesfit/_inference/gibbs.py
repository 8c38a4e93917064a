"""Gibbs sampling for linear regression under priors that are scale mixtures of Gaussians."""

from collections.abc import Iterator

import numpy as np

from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.costs import Squares
from bayesfit._functions.results import Evidence, Posterior
from bayesfit._inference.draws import evidence_from_draws, sampled_posterior
from bayesfit._inference.targets import target_at
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import Array, slices, triangle


def posterior(task: Task) -> Posterior:
    model, mode = task.model, task.default_mode.best[0]
    gibbs = Gibbs(model, mode, task.rng)

    def evidence(draws: Array) -> Evidence:
        target = target_at(model, mode)
        points = target.conditional.cost.coordinates.centre(draws[..., : model.n_coefficients])
        return evidence_from_draws(target.log_density, points, task.rng)

    return sampled_posterior(gibbs.states(), "Gibbs", gibbs.work, evidence)


class Gibbs:
    """Given a precision for each coefficient the model is ridge, and the converse has known
    distributions.

    It works on the sufficient statistics, in centred coordinates, with the chains as one array.
    """

    def __init__(self, model: Model, mode: Array, rng: np.random.Generator) -> None:
        function, prior = model.linear, model.coefficient_prior
        assert function is not None
        self.noise, self.prior, self.rng = model.noise, prior, rng
        self.cost = cost = Squares.of(function.factor, function.intercept, centred=True)
        self.first = int(function.intercept)
        self.design = np.vstack(
            [cost.top, np.hstack([np.zeros((len(cost.design), self.first)), cost.design])]
        )
        self.target, self.loc = np.append(cost.level, cost.target), prior.centre()[0]
        rows, count = self.design.shape
        self.wide = rows < count and np.array_equal(prior.flat, np.arange(self.first))
        self.gram = None if self.wide else self.design.T @ self.design
        self.work = 2 * rows**2 * count + 2000 * count if self.wide else count**3 + 3000 * count
        chains = int(np.clip(2e7 / self.work, 8, 64))
        self.theta = np.tile(mode[:count], (chains, 1))
        self.variance = np.full((chains, 1), function.dispersion(mode[count:]))
        self.z = cost.coordinates.centre(self.theta)

    def _precisions(self, fresh: bool = False) -> Array:
        precision = np.zeros(self.theta.shape)
        for index, distribution in self.prior.terms:
            x = self.theta[:, index]
            if fresh and np.any(distribution.l1_weight):  # an exact zero would stay one for long
                distance = np.maximum(abs(x - self.loc[index]), 1 / distribution.l1_weight)
                x = self.loc[index] + distance
            precision[:, index] = distribution.sample_precision(x, self.rng)
        return precision

    def _coefficients(self, precision: Array) -> Array:
        """The ridge fit to a perturbed target and prior mean is a draw from ridge's posterior."""
        rng, coordinates, count = self.rng, self.cost.coordinates, len(self.loc)
        target = self.target + np.sqrt(self.variance) * rng.standard_normal(
            (len(precision), len(self.target))
        )
        jolt = rng.standard_normal(precision.shape)
        if self.wide:
            return self._in_row_space(precision, target, jolt)
        pulled = (
            precision * (self.loc - coordinates.uncentre(np.zeros(count)))
            + np.sqrt(precision) * jolt
        )
        right = target @ self.design / self.variance + coordinates.centre_gradient(pulled)
        matrix = self.gram / self.variance[..., None]
        matrix[:, np.arange(self.first, count), np.arange(self.first, count)] += precision[
            :, self.first :
        ]
        if self.first and precision[0, 0] > 0:
            row = coordinates.centre_gradient(np.eye(1, count)[0])
            matrix += precision[:, :1, None] * np.outer(row, row)
        try:
            return np.linalg.solve(matrix, right[..., None])[..., 0]
        except np.linalg.LinAlgError:  # collinear columns under a prior too weak to show in the sum
            prior_rows = coordinates.centre_gradient(np.sqrt(precision)[..., None] * np.eye(count))
            root = triangle(
                np.hstack([self.design / np.sqrt(self.variance)[..., None], prior_rows])
            )
            return np.linalg.solve(root, np.linalg.solve(root.mT, right[..., None]))[..., 0]

    def _in_row_space(self, precision: Array, target: Array, jolt: Array) -> Array:
        """The same at a cost that is linear in the coefficients (Bhattacharya et al., 2016)."""
        first = self.first
        design, spread = self.design[first:, first:], precision[:, first:] ** -0.5
        z = np.empty(precision.shape)
        z[:, first:] = self.loc[first:] + spread * jolt[:, first:]
        z[:, :first] = target[:, :first] / self.design[0, :first]
        for part in slices(len(z), 2**20 / design.size):
            scaled = design * spread[part, None]
            matrix = scaled @ scaled.mT + self.variance[part, :, None] * np.eye(len(design))
            dual = np.linalg.solve(
                matrix, (target[part, first:] - z[part, first:] @ design.T)[..., None]
            )
            z[part, first:] += spread[part] ** 2 * (dual[..., 0] @ design)
        return z

    def _hop(self) -> None:
        """Let each heavy-tailed coefficient jump between the prior's mode and the data's."""
        rng, chains = self.rng, len(self.z)
        residuals = self.target - self.z @ self.design.T
        for index, distribution in self.prior.terms:
            for cell, j in enumerate(
                index if not distribution.is_log_concave and len(self.loc) <= 100 else ()
            ):
                column, old = self.design[:, j], self.z[:, j : j + 1]
                if (self.first and 0 not in self.prior.flat) or not (length := column @ column):
                    continue
                prior = distribution.columns([cell])
                data = Normal(
                    old + residuals @ column[:, None] / length, np.sqrt(self.variance / length)
                )
                new = np.where(
                    rng.random((chains, 1)) < 0.5,
                    data.sample(rng, 1)[0],
                    prior.sample(rng, chains)[:, 0],
                )
                # The target is their product and the proposal their sum.
                weights = -np.logaddexp(
                    -data.logpdf(np.stack([new, old])), -prior.logpdf(np.stack([new, old]))
                )
                new = np.where(np.log(rng.random((chains, 1))) < weights[0] - weights[1], new, old)
                residuals = residuals - (new - old) * column
                self.z[:, j] = new[:, 0]

    def states(self) -> Iterator[Array]:
        """Each sweep's coefficients in the user's coordinates, then any unknown variance."""
        precision = self._precisions(fresh=True)
        for sweep in range(10**9):
            self.z = self._coefficients(precision)
            self._hop()
            self.theta = self.cost.coordinates.uncentre(self.z)
            if self.noise is not None:
                rss = 2 * self.cost.many(self.z)[0][:, None]
                self.variance = self.noise.sample(rss, self.rng)
            precision = self._precisions()
            if sweep >= (100 if self.wide or self.noise is not None else 30):
                yield self.theta if self.noise is None else np.hstack([self.theta, self.variance])
