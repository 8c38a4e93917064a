"""Softmax coefficients can all shift together. Where the prior is flat, they sum to zero."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfit._functions.base import RegressionFunction
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, IntArray

SAME_MOVE = 1e-7
"""Two classes move as one along a direction if they differ by less than this share of it."""


@dataclass(frozen=True, eq=False)
class SumToZero:
    """The columns whose coefficients sum to zero over the classes that `members` marks with 1."""

    features: IntArray
    members: FloatArray

    @classmethod
    def of(cls, function: RegressionFunction, flat: BoolArray) -> "SumToZero":
        """For the columns whose coefficient is `flat` in every class."""
        if not function.outputs_shift_together:
            return cls(np.zeros(0, np.intp), np.ones(1))
        by_class = flat.reshape(function.outputs, -1)
        return cls(np.flatnonzero(by_class.all(0)), np.ones(function.outputs))

    def fix(self, theta: FloatArray) -> FloatArray:
        """The coefficients, shifted so that they sum to zero."""
        if not self.features.size:
            return theta
        table = np.array(theta).reshape(*theta.shape[:-1], len(self.members), -1)
        means = self.members @ table[..., self.features] / self.members.sum()
        table[..., self.features] -= means[..., None, :]
        return table.reshape(theta.shape)

    def sums(self, size: int) -> FloatArray:
        """The rows whose products with the coefficients are held at zero."""
        width = size // len(self.members)
        return np.kron(self.members, 1.0 * (self.features[:, None] == np.arange(width)))

    def constraint_rows(self, cost: NegativeLogLikelihood) -> FloatArray:
        """Those rows, weighted to be about as stiff as the data."""
        if not self.features.size:
            return np.zeros((0, len(cost.start)))
        curvature = cost.curvature()
        sums = self.sums(len(curvature))
        stiffness = sums @ curvature / len(self.members) ** 2
        return np.sqrt(np.where(stiffness > 0, stiffness, 1))[:, None] * sums

    def log_density(self, rows: FloatArray, points: FloatArray) -> FloatArray:
        """A Gaussian of mass 1 along the shifts, which gives a sampler a proper density there."""
        log_peak = np.log(len(self.members) * rows.max(1)).sum() - len(rows) * LOG_2PI / 2
        return log_peak - ((points @ rows.T) ** 2).sum(1) / 2

    def among_tied(self, null: FloatArray) -> "SumToZero":
        """Sum over the most classes that move as one along `null`, to keep contrasts finite."""
        table = null.reshape(len(null), len(self.members), -1)
        tolerance = SAME_MOVE * abs(table).max((0, 1))
        tied = np.array(
            [(abs(table - own[:, None]) <= tolerance).all((0, 2)) for own in table.swapaxes(0, 1)]
        )
        largest = tied[tied.sum(1).argmax()]
        return replace(self, members=1.0 * largest) if largest.sum() > 1 else self
