"""A regression's negative log posterior, as an objective and a penalty for `optimize`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.symmetric import ElasticNet, Laplace, Normal, Symmetric
from bayesfit._functions.base import Regression
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._inference.firth import Firth
from bayesfit._inference.sum_to_zero import SumToZero
from bayesfit._numeric import Array
from bayesfit.optimize import L1
from bayesfit.priors._terms import JointPrior


@dataclass(frozen=True, eq=False)
class Penalised:
    """`data_weight * cost + prior_weight * -log prior`, in the cost's coordinates.

    The prior's kinks and bounds are left to `penalty`.
    """

    cost: NegativeLogLikelihood
    prior: JointPrior
    constraint: SumToZero
    data_weight: float
    prior_weight: float

    @classmethod
    def of(cls, function: Regression, prior: JointPrior, centred: bool = True) -> "Penalised":
        """The mean cost, at unit noise if the noise is unknown."""
        # Centring mixes the slopes into the intercept, which a kink on it could not follow.
        centred = centred and not any(
            function.intercepts[index].any()
            and (
                np.any(getattr(distribution, "l1_weight", 0))
                or np.isfinite(distribution.support()).any()
            )
            for index, distribution in prior.terms
        )
        cost = function.cost(centred)
        n = function.n[0] or 1
        constraint = SumToZero.of(function, prior)
        return cls(
            Firth(cost) if prior.jeffreys else cost,
            prior,
            constraint,
            1 / (n * (function.sd or 1) ** 2),
            prior.power / n,
        )

    def at_variance(self, variance: float) -> "Penalised":
        """For unknown noise: the mean cost at this variance, multiplied by it."""
        return replace(self, prior_weight=self.prior.power * self.data_weight * variance)

    def uncentre(self, z: Array) -> Array:
        return self.constraint.fix(self.cost.coordinates.uncentre(z))

    @cached_property
    def penalty(self) -> L1 | None:
        weight, centre = np.zeros((2, self.prior.size))
        lower, upper = np.full((2, self.prior.size), [[-np.inf], [np.inf]])
        for index, distribution in self.prior.terms:
            if isinstance(distribution, Symmetric):
                weight[index], centre[index] = (
                    np.ravel(distribution.l1_weight),
                    np.ravel(distribution.loc),
                )
            elif not isinstance(distribution, MultivariateNormal):
                lower[index], upper[index] = distribution.support()
        if not weight.any() and np.isinf(lower).all() and np.isinf(upper).all():
            return None
        return L1(self.prior_weight * weight, np.where(weight > 0, centre, 0), lower, upper)

    def total(self, z: Array) -> float:
        return self.value(z) + (self.penalty.value(z) if self.penalty else 0)

    @cached_property
    def start(self) -> Array:
        """The better of the data's own start and the prior's centre."""
        own, centre = self.cost.start, self.prior.centre()[0]
        if not centre.any():
            return own
        theta = self.cost.coordinates.uncentre(own)
        covered = np.delete(np.arange(len(own)), self.prior.flat)
        theta, central = theta.copy(), own.copy()
        theta[covered] = centre[covered]
        central[covered] = self.cost.coordinates.centre(theta)[covered]
        inside = own if self.penalty is None else self.penalty.prox(own, 0.0)
        return central if not self.total(inside) <= self.total(central) else inside

    @cached_property
    def _smooth_terms(self) -> list[tuple[Array, ArrayDistribution]]:
        return [
            (index, distribution)
            for index, distribution in self.prior.terms
            if not isinstance(distribution, Laplace)
        ]

    def _prior(self, points: Array) -> tuple[Array, Array, Array]:
        """The prior's smooth part at each point: its value, gradient and diagonal curvature."""
        theta = self.cost.coordinates.uncentre(points) if self._touches_intercept else points
        value, (slope, curvature) = np.zeros(len(points)), np.zeros((2, *points.shape))
        for index, distribution in self._smooth_terms:
            if isinstance(distribution, MultivariateNormal):
                whitened = (theta[:, index] - distribution.loc) @ distribution.root[0].T
                own, slope[:, index] = whitened**2 / 2, whitened @ distribution.root[0]
            else:
                smooth = (
                    distribution.smooth
                    if isinstance(distribution, Symmetric)
                    else _by_differences(distribution)
                )
                own, slope[:, index], curvature[:, index] = smooth(theta[:, index])
            value += own.sum(1)
        return (
            value,
            self.cost.coordinates.centre_gradient(slope) if self._touches_intercept else slope,
            curvature,
        )

    @cached_property
    def _intercepts(self) -> Array:
        """The positions of centred intercepts that have a prior."""
        centre = self.cost.coordinates.means
        positions = np.arange(
            0, 0 if centre is None else self.prior.size, 1 if centre is None else len(centre) + 1
        )
        return np.setdiff1d(positions, self.prior.flat)

    @cached_property
    def _touches_intercept(self) -> bool:
        return len(self._intercepts) > 0

    @cached_property
    def _constraint_rows(self) -> Array:
        return (
            self.constraint.constraint_rows(self.cost)
            if self.constraint.features.size
            else np.zeros((0, self.prior.size))
        )

    def _add_prior(self, points: Array, values: Array, gradients: Array) -> tuple[Array, Array]:
        if len(self._constraint_rows):
            sums = points @ self._constraint_rows.T
            values, gradients = (
                values + (sums**2).sum(1) / 2,
                gradients + sums @ self._constraint_rows,
            )
        if not self._smooth_terms:
            return self.data_weight * values, self.data_weight * gradients
        value, slope, _ = self._prior(points)
        weights = self.data_weight, self.prior_weight
        return weights[0] * values + weights[1] * value, weights[0] * gradients + weights[1] * slope

    def value_and_gradient(self, z: Array) -> tuple[float, Array]:
        values, gradients = self._add_prior(z[None], *self.cost.evaluate(z))
        return float(np.ravel(values)[0]), np.ravel(gradients)

    def gradients(self, points: Array) -> tuple[Array, Array]:
        """The values and gradients at many points."""
        return self._add_prior(points, *self.cost.many(points, with_gradient=True))

    def value(self, z: Array) -> float:
        return float(self._add_prior(z[None], self.cost.many(z[None])[0], 0.0)[0][0])

    def gradient(self, z: Array) -> Array:
        return self.value_and_gradient(z)[1]

    def _prior_hessian(self, z: Array) -> tuple[Array, Array]:
        """The Hessian beside the data's, as a diagonal and rows R that add R'R."""
        diagonal = self.prior_weight * self._prior(z[None])[2][0]
        rows = [
            np.sqrt(abs(diagonal[self._intercepts, None]))
            * (self._intercepts[:, None] == np.arange(len(z)))
        ]
        diagonal[self._intercepts] = 0
        for index, distribution in self.prior.terms:
            if isinstance(distribution, MultivariateNormal):
                rows.append(np.zeros((len(index), len(z))))
                rows[-1][:, index] = np.sqrt(self.prior_weight) * distribution.root[0]
        pulled = self.cost.coordinates.centre_gradient(np.vstack(rows))
        return diagonal, np.vstack([pulled, np.sqrt(self.data_weight) * self._constraint_rows])

    def hessian(self, z: Array) -> Array:
        diagonal, rows = self._prior_hessian(z)
        return self.data_weight * self.cost.hessian(z) + np.diag(diagonal) + rows.T @ rows

    def hessian_block(self, z: Array, columns: Array) -> Array:
        """Without the negative curvature of a heavy-tailed prior, as is `hessian_operator`."""
        diagonal, rows = self._prior_hessian(z)
        hessian = self.cost.hessian(z, columns)
        hessian *= self.data_weight
        hessian[np.diag_indices(len(columns))] += np.maximum(diagonal[columns], 0)
        return hessian + rows[:, columns].T @ rows[:, columns] if len(rows) else hessian

    def hessian_operator(self, z: Array) -> Callable[[Array], Array]:
        (diagonal, rows), times = self._prior_hessian(z), self.cost.hessian_operator(z)
        return lambda v: (
            self.data_weight * times(v) + np.maximum(diagonal, 0) * v + (rows @ v) @ rows
        )

    def curvature(self, z: Array) -> Array:
        diagonal, rows = self._prior_hessian(z)
        return self.data_weight * self.cost.curvature() + abs(diagonal) + (rows**2).sum(0)

    @cached_property
    def unit(self) -> float:
        return self.data_weight * self.cost.unit or self.prior_weight or 1.0

    @property
    def n_rows(self) -> int:
        return self.cost.n_rows

    def subset(self, rows: Array) -> "Penalised":
        share = len(rows) / self.n_rows
        return replace(self, cost=self.cost.subset(rows), data_weight=self.data_weight / share)

    def loss(self, z: Array) -> float:
        """The data's part alone, for validation."""
        return float(self.data_weight * self.cost.many(z[None])[0][0])

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        """The rows' mean gradient plus the whole prior's, so that every batch aims at the MAP."""
        gradient, factor = self.cost.batch(rows), self.n_rows / len(rows)
        if self._ridge is None:
            return lambda z: np.ravel(self._add_prior(z[None], 0.0, factor * gradient(z))[1])
        (precision, pull), factor = self._ridge, factor * self.data_weight
        return lambda z: factor * gradient(z) + (precision * z + pull)

    @cached_property
    def _ridge(self) -> tuple[Array, Array] | None:
        """The prior's gradient as `precision * z + pull`, if it is as simple as that."""
        simple = self.prior.all_are(Normal, Laplace, ElasticNet)
        if not simple or self._touches_intercept or len(self._constraint_rows):
            return None
        _, pull, precision = self._prior(np.zeros((1, self.prior.size)))
        return self.prior_weight * precision[0], self.prior_weight * pull[0]

    def batch_gradient(self, z: Array, rows: Array) -> Array:
        return self.batch(rows)(z)


def _by_differences(
    distribution: ArrayDistribution,
) -> Callable[[Array], tuple[Array, Array, Array]]:
    """-log density and its derivatives, for a distribution that has only a density."""
    least, most = distribution.support()
    spread = distribution.quantile(0.75) - distribution.quantile(0.25)

    def smooth(x: Array) -> tuple[Array, Array, Array]:
        h = 3e-4 * np.clip(np.minimum(x - least, most - x), 1e-4 * spread, spread)
        middle = np.clip(x, least + 3 * h, most - 3 * h)
        a, b, c, d, e, own = -distribution.logpdf(
            np.stack([*(middle + k * h for k in range(-2, 3)), x])
        )
        second = (a - 2 * c + e) / (4 * h * h)
        return own, (a - 8 * b + 8 * d - e) / (12 * h) + second * (x - middle), second

    return smooth
