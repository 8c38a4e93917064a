"""What every likelihood function offers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesfit._distributions.labels import Labels
from bayesfit._functions.results import Estimate, Flag, flag
from bayesfit._numeric import Array


@dataclass(frozen=True, eq=False)
class LikelihoodFunction:
    """The likelihood as a function of its parameters. The conjugacy table is keyed on its type."""

    labels: Labels
    n: Array
    statistics: Any

    support: ClassVar[str]
    """Where the parameters live, which decides the priors that fit."""

    @property
    def names(self) -> tuple[Hashable, ...]:
        assert self.labels.names is not None
        return self.labels.names

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.n), len(self.names)

    def mle(self) -> Estimate | None:
        """The MLE, if it has a closed form."""
        return None

    def log_likelihood(self, theta: Array) -> Array:
        """With all constants, for `theta` of shape (..., groups, parameters)."""
        raise NotImplementedError

    def constrain(self, free: Array) -> Array:
        """One group's parameters from unbounded coordinates, in which zero is a fair start."""
        raise NotImplementedError

    @property
    def n_free(self) -> int:
        return len(self.names)

    def regression(self) -> "Regression | None":
        """The same function as a regression, if its parameters can be seen as coefficients."""
        return None

    def split(self) -> Sequence[Self]:
        """A likelihood function for each group."""
        if self.labels.groups is None:
            return [self]
        labels, parts = Labels(None, self.names), self.statistics.split(len(self.n))
        return [
            replace(self, labels=labels, n=self.n[[g]], statistics=s) for g, s in enumerate(parts)
        ]

    def no_data(self, where: Array | None = None) -> tuple[Flag, ...]:
        where = self.n == 0 if where is None else where
        return flag("no_data", where, "There is no data, so there is no MLE.")


@dataclass(frozen=True, eq=False)
class Regression(LikelihoodFunction):
    """A likelihood function of unbounded coefficients, followed by the noise variance if that
    is unknown.
    """

    intercepts: Array
    """Marks the coefficients that stay flat unless a prior names them."""
    sd: float | None
    """Of the noise, or None if that is unknown; 1 for a model without noise."""

    support = "real"
    gaussian: ClassVar[bool] = False
    """Whether the cost is half the residual sum of squares, to be divided by the variance."""
    convex: ClassVar[bool] = True

    @property
    def noisy(self) -> bool:
        return self.sd is None

    @property
    def coefficients(self) -> tuple[Hashable, ...]:
        return self.names[: len(self.intercepts)]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The column of X that each coefficient multiplies."""
        return self.coefficients

    def regression(self) -> Self:
        return self

    def residual_df(self) -> Array:
        """For each group, the rows less the coefficients that they identify."""
        return self.n - len(self.intercepts)

    def constants(self) -> Array:
        """For each column of X, its value if it has only one, and otherwise NaN."""
        return np.zeros(0)

    def cost(self, centred: bool = True) -> Any:
        """One group's negative log likelihood, at unit noise and less a constant: a
        `NegativeLogLikelihood`.
        """
        raise NotImplementedError

    def log_constant(self, variance: Array = 1.0) -> Array:
        """The log likelihood is this minus `cost / variance`."""
        raise NotImplementedError

    def log_likelihood(self, theta: Array) -> Array:
        cost = self.cost()
        variance = theta[..., -1] if self.sd is None else self.sd**2
        points = cost.coordinates.centre(theta[..., : len(self.intercepts)])
        values = cost.many(points.reshape(-1, points.shape[-1]))[0].reshape(points.shape[:-1])
        return self.log_constant(variance) - values / variance
