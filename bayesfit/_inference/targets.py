"""One group's posterior as samplers see it: whole, or with Gaussian noise integrated out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._errors import check_size
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._model.noise import Noise
from bayesfit._numeric import FloatArray

MATRIX_COPIES = 8
"""Of the covariance, that a sampler holds at once."""


@dataclass(frozen=True, eq=False)
class Target:
    """`Model.log_density`, about a `mode` in its coordinates. Points are rows."""

    model: Model
    mode: FloatArray

    @cached_property
    def conditional(self) -> Conditional:
        """A regression's coefficients, at the mode's auxiliary parameters."""
        theta = self.model.transform.constrain(self.mode)
        return self.model.conditional(theta[self.model.n_coefficients :])

    def log_density(self, points: FloatArray) -> FloatArray:
        return self.model.log_density(points)

    @cached_property
    def widths(self) -> FloatArray:
        return self.model.widths(self.mode)

    def gradient(self, points: FloatArray) -> FloatArray:
        return np.nan_to_num(self.model.gradient(points, self.widths, rough=True))

    @property
    def gradient_cost(self) -> int:
        """In values of the density: two for all the coefficients, and two for each other one."""
        count = self.model.n_coefficients
        return 2 * (min(count, 1) + len(self.mode) - count)

    def information(self) -> FloatArray:
        """Minus the Hessian at the mode."""
        self._check_size()
        return self.model.information(self.mode)

    def parameters(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Draws of all the parameters, from draws of the coordinates."""
        return self.model.transform.constrain(points)

    def _check_size(self) -> None:
        check_size(
            MATRIX_COPIES * len(self.mode) ** 2,
            f"A dense covariance of {len(self.mode):,} coefficients, with its work space,",
            "Use fit.map or summary(posterior=False), or fewer columns.",
        )


@dataclass(frozen=True, eq=False)
class WithoutNoise(Target):
    """The coefficients' marginal posterior. With few rows it is free of the joint one's funnel."""

    noise: Noise
    variance: float
    """At the mode."""

    @classmethod
    def at(cls, model: Model, theta: FloatArray) -> "WithoutNoise":
        assert model.noise is not None
        z = model.transform.unconstrain(theta)
        return cls(model, z[:-1], model.noise, theta[-1])

    @cached_property
    def conditional(self) -> Conditional:
        return self.model.conditional(np.array([self.variance]))

    def _rss(self, points: FloatArray) -> FloatArray:
        return 2 * self.conditional.cost.many(points)[0]

    def log_density(self, points: FloatArray) -> FloatArray:
        coefficients = self.conditional.uncentre(points)
        log_prior = self.model.coefficient_prior.logpdf(coefficients[:, None])[:, 0]
        value = log_prior + self.noise.log_marginal_likelihood(self._rss(points))
        return np.where(np.isnan(value), -np.inf, value)

    def gradient(self, points: FloatArray) -> FloatArray:
        """That given the noise, at the mean of its precision (Fisher's identity)."""
        costs, slopes = self.conditional.cost.many(points, with_gradient=True)
        variance = self.noise.given(2 * costs)
        precision = variance.a / variance.scale
        of_data = np.reshape(precision, (-1, 1)) * slopes
        return -np.nan_to_num(of_data + self.conditional.prior_gradients(points))

    def information(self) -> FloatArray:
        self._check_size()
        every = np.arange(len(self.mode))
        return self.conditional.hessian_block(self.mode, every) / self.conditional.weight

    def parameters(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        variances = self.noise.sample(self._rss(points), rng)
        return np.column_stack([self.conditional.uncentre(points), variances])


def target_at(model: Model, theta: FloatArray) -> Target:
    """The smallest target that the model allows, about the parameters `theta`."""
    if model.noise is not None and not model.noise.scales_coefficients:
        return WithoutNoise.at(model, theta)
    return Target(model, model.transform.unconstrain(theta))
