"""One group's posterior as quadrature and samplers see it: whole, or with the noise left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._inference.posterior.caps import Cap, continued, held_at_edges
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._model.noise import Noise
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.coordinates import Unbounding


@dataclass(frozen=True, eq=False)
class Target:
    """`Model.log_density`, in coordinates that are the model's but for some bounded coefficients.

    Points are rows.
    """

    model: Model
    unbounding: Unbounding
    widths: FloatArray
    """`Model.widths` at the mode, for differences."""
    limits: FloatArray
    """A row of least and a row of greatest coordinates, beyond which the density counts as zero."""
    caps: tuple[Cap, ...]

    @property
    def dimension(self) -> int:
        return self.limits.shape[1]

    @cached_property
    def has_units(self) -> BoolArray:
        """For each coordinate, whether it is in the data's units, and no log or logit."""
        has_units = self.model.transform.has_units[: self.dimension].copy()
        has_units[self.unbounding.columns] = False
        return has_units

    @property
    def has_models_coordinates(self) -> bool:
        """Whether no bound has been taken off, and nothing integrated out."""
        is_whole = self.dimension == len(self.model.transform.has_units)
        return is_whole and not len(self.unbounding.columns)

    def contains(self, points: FloatArray) -> BoolArray:
        lower, upper = self.limits
        return np.asarray(np.all((lower < points) & (points < upper), axis=1))

    def log_density(self, points: FloatArray) -> FloatArray:
        value = continued(self.caps, self._with_jacobian, points)
        # A density is infinite only where round-off has put a point on a bound.
        return np.where(self.contains(points) & np.isfinite(value), value, -np.inf)

    def _with_jacobian(self, points: FloatArray) -> FloatArray:
        value = self._log_density(self.unbounding.old(points))
        if len(self.unbounding.columns):
            value = value + self.unbounding.log_slopes(points).sum(axis=1)
        return value

    def _log_density(self, z: FloatArray) -> FloatArray:
        return self.model.log_density(z)

    def gradient(self, points: FloatArray) -> FloatArray:
        points = held_at_edges(self.caps, points)
        in_z = self._gradient(self.unbounding.old(points))
        return self.unbounding.gradient(points, np.where(np.isnan(in_z), 0, in_z))

    def _gradient(self, z: FloatArray) -> FloatArray:
        return self.model.gradient(z, self.widths, rough=True)

    @property
    def gradient_cost(self) -> int:
        """In values of the density: two for all the coefficients, and two for each other one."""
        count = self.model.n_coefficients
        return 2 * (min(count, 1) + self.dimension - count)

    @property
    def work(self) -> float:
        """Of one value. Jeffreys' prior needs the whole information matrix each time."""
        model = self.model
        if model.joint.jeffreys and model.generalised is not None:
            return model.function.work + model.generalised.cost().n_rows * model.n_coefficients**2
        return model.function.work

    def parameters(self, points: FloatArray) -> FloatArray:
        z = self.unbounding.old(held_at_edges(self.caps, points))
        return self.model.transform.constrain(z)

    def coordinates(self, theta: FloatArray) -> FloatArray:
        return self.unbounding.new(self.model.transform.unconstrain(theta)[..., : self.dimension])

    def draws(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Draws of all the parameters, from draws of the coordinates."""
        return self.parameters(points)

    def smallest(self) -> "Target":
        """Without the noise, if the model allows that."""
        noise = self.model.noise
        if noise is None or noise.scales_coefficients:
            return self
        limits = self.limits[:, :-1]
        caps = tuple(cap for cap in self.caps if cap.coordinate < self.dimension - 1)
        return WithoutNoise(self.model, self.unbounding, self.widths, limits, caps, noise)


@dataclass(frozen=True, eq=False)
class WithoutNoise(Target):
    """The coefficients' marginal posterior. With few rows it is free of the joint one's funnel."""

    noise: Noise

    @cached_property
    def _conditional(self) -> Conditional:
        """For its cost and its prior, which no variance changes."""
        return self.model.conditional()

    def _rss(self, z: FloatArray) -> FloatArray:
        return 2 * self._conditional.cost.many(z)[0]

    def _log_density(self, z: FloatArray) -> FloatArray:
        coefficients = self._conditional.uncentre(z)
        log_prior = self.model.coefficient_prior.logpdf(coefficients[:, None])[:, 0]
        return log_prior + self.noise.log_marginal_likelihood(self._rss(z))

    def _gradient(self, z: FloatArray) -> FloatArray:
        """That given the noise, at the mean of its precision (Fisher's identity)."""
        costs, slopes = self._conditional.cost.many(z, with_gradient=True)
        of_data = np.reshape(self.noise.mean_precision(2 * costs), (-1, 1)) * slopes
        return -(of_data + self._conditional.prior_gradients(z))

    def draws(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        z = self.unbounding.old(held_at_edges(self.caps, points))
        variances = self.noise.sample(self._rss(z), rng)
        return np.column_stack([self._conditional.uncentre(z), self.noise.as_parameter(variances)])
