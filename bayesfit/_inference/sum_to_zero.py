"""Softmax coefficients can all shift together. Where the prior is flat, they sum to zero."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._functions.base import Regression
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.links import Softmax
from bayesfit._numeric import Array
from bayesfit.priors._terms import JointPrior


@dataclass(frozen=True, eq=False)
class SumToZero:
    """The columns whose coefficients sum to zero over the classes that `members` marks."""

    features: Array
    members: Array

    @classmethod
    def of(cls, function: Regression, prior: JointPrior) -> "SumToZero":
        family = getattr(function, "family", None)
        if not isinstance(family, Softmax) or family.reference is not None:
            return cls(np.zeros(0, int), np.ones(1))
        flat = prior.is_flat.reshape(family.classes, -1)
        return cls(np.flatnonzero(flat.all(0)), np.ones(family.classes))

    def fix(self, theta: Array) -> Array:
        if not self.features.size:
            return theta
        table = np.array(theta).reshape(*theta.shape[:-1], len(self.members), -1)
        table[..., self.features] -= (self.members @ table[..., self.features])[
            ..., None, :
        ] / self.members.sum()
        return table.reshape(theta.shape)

    def sums(self, size: int) -> Array:
        """The rows whose products with the coefficients are held at zero."""
        return np.kron(
            self.members, 1.0 * (self.features[:, None] == np.arange(size // len(self.members)))
        )

    def constraint_rows(self, cost: NegativeLogLikelihood) -> Array:
        """Those rows, weighted to be about as stiff as the data."""
        curvature = cost.curvature()
        sums = self.sums(len(curvature))
        stiffness = sums @ curvature / len(self.members) ** 2
        return np.sqrt(np.where(stiffness > 0, stiffness, 1))[:, None] * sums

    def among_tied(self, null: Array) -> "SumToZero":
        """Sum over the most classes that move as one along `null`, to keep contrasts finite."""
        table = null.reshape(len(null), len(self.members), -1)
        size = abs(table).max((0, 1))
        tied = np.array(
            [(abs(table - own[:, None]) <= 1e-7 * size).all((0, 2)) for own in table.swapaxes(0, 1)]
        )
        largest = tied[tied.sum(1).argmax()]
        return replace(self, members=1.0 * largest) if largest.sum() > 1 else self
