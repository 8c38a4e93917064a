"""Minus the log posterior of a family's coefficients and auxiliary parameters together.

Derivatives in the coefficients are the family's own. Those in the few auxiliary coordinates u are
differences, for which the predictor is worked out only once. Each u is a log or a log
odds, so one step suits them all.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayesfit._differences import FIVE_POINTS, five_point
from bayesfit._functions.predictor import CELLS, Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._model.auxiliary import Auxiliary
from bayesfit._model.conditional import Conditional
from bayesfit._numeric import FloatArray, IntArray, slices
from bayesfit._statistics.rows import Block
from bayesfit.optimize import L1

STEP = 2.0**-8
"""Of the five-point rules for the Hessian. Their own error and their round-off are about 1e-11."""
SHORT_STEP = 2.0**-14
"""Of the two-point rule for the gradient, which is then right to about 1e-9 of a row's."""


@dataclass(frozen=True, eq=False)
class JointObjective:
    """An `optimize.Objective` of x: the conditional's coordinates, and then the `free` ones of u.

    Like that, it is a mean over the rows, and leaves the prior's kinks and bounds to `penalty`.
    """

    conditional: Conditional
    """At any auxiliary parameters. Its cost is a `RowCost`."""
    auxiliary: Auxiliary
    held: FloatArray
    """A point u, at which the coordinates stay that are not free."""
    free: IntArray
    jacobian: bool = False
    means: FloatArray | None = None
    """For cut points, those of the columns. In u the cut points are then measured there, since far
    from the data they would be almost perfectly correlated with the slopes."""

    @property
    def _cost(self) -> RowCost:
        assert isinstance(self.conditional.cost, RowCost)
        return self.conditional.cost

    @property
    def count(self) -> int:
        """Of the coefficients."""
        return self.conditional.prior.size

    def u(self, x: FloatArray) -> FloatArray:
        u = np.tile(self.held, (*x.shape[:-1], 1))
        u[..., self.free] = x[..., self.count :]
        return u

    def z(self, x: FloatArray) -> FloatArray:
        """The model's own coordinates. That of the first cut point moves all of them."""
        z = np.concatenate([x[..., : self.count], self.u(x)], axis=-1)
        if self.means is not None:
            z[..., self.count] += x[..., : self.count] @ self.means
        return z

    def x(self, z: FloatArray) -> FloatArray:
        x = np.append(z[: self.count], z[self.count :][self.free])
        if self.means is not None:
            x[self.count] -= z[: self.count] @ self.means
        return x

    def auxiliary_values(self, x: FloatArray) -> FloatArray:
        return self.auxiliary.values(self.z(x)[..., self.count :])

    def information(self, z: FloatArray) -> FloatArray:
        """Minus the Hessian of the log density in z, if every coordinate is free."""
        to_x = np.array([self.x(unit) for unit in np.eye(len(z))])
        return to_x @ self.exact_hessian(self.x(z)) @ to_x.T / self.conditional.weight

    def given(self, x: FloatArray) -> Conditional:
        """The coefficients' objective at the auxiliary parameters of x."""
        values = self.auxiliary.values(self.u(x)[None])
        return replace(self.conditional, cost=self._cost.given(values))

    @cached_property
    def penalty(self) -> L1 | None:
        own = self.conditional.penalty
        if own is None:
            return None
        arguments = np.tile([[0.0], [0.0], [-np.inf], [np.inf]], self.count + len(self.free))
        for row, values in zip(arguments, (own.weight, own.centre, own.lower, own.upper)):
            row[: self.count] = values
        return L1(*arguments)

    # Differences

    @cached_property
    def _axes(self) -> FloatArray:
        """A direction in u for each free coordinate, as rows."""
        return np.eye(len(self.held))[self.free]

    def _stencil(self, x: FloatArray, directions: FloatArray) -> FloatArray:
        """The u of x, and then the other points of the rule along each direction."""
        steps = STEP * np.multiply.outer(FIVE_POINTS, directions).reshape(-1, len(self.held))
        return self.u(x) + np.vstack([0 * self.held, steps])

    def _at(
        self, x: FloatArray, points: FloatArray, n_gradients: int
    ) -> tuple[FloatArray, FloatArray]:
        """The data's cost and the prior of u at each point u, and the first few gradients."""
        predictor = replace(self._cost.predictor, auxiliary=self.auxiliary.values(points))
        of_block = partial(_costs, predictor, x[: self.count], n_gradients)
        costs, gradients = self._cost.rows.total(of_block)
        log_prior = self.auxiliary.log_prior(points, self.jacobian)
        return costs - log_prior * self.conditional.weight / self.conditional.data_weight, gradients

    def value(self, x: FloatArray) -> float:
        costs, _ = self._at(x, self.u(x)[None], 0)
        return self.conditional.with_prior(x[: self.count], costs[0], 0.0)[0]

    def value_and_gradient(self, x: FloatArray) -> tuple[float, FloatArray]:
        steps = SHORT_STEP * np.vstack([0 * self.held, self._axes, -self._axes])
        costs, gradients = self._at(x, self.u(x) + steps, 1)
        value, gradient = self.conditional.with_prior(x[: self.count], costs[0], gradients[0])
        ahead, behind = np.split(costs[1:], 2)
        slopes = (ahead - behind) / (2 * SHORT_STEP)
        return value, np.append(gradient, self.conditional.data_weight * slopes)

    def gradient(self, x: FloatArray) -> FloatArray:
        return self.value_and_gradient(x)[1]

    def _border(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The Hessian's rows for the free coordinates, and the gradient in those.

        The second derivative along e_i + e_j is H_ii + 2 H_ij + H_jj, which gives H_ij.
        """
        size = len(self.free)
        i, j = np.triu_indices(size, 1)
        singles = self._stencil(x, self._axes)
        pairs = self._stencil(x, self._axes[i] + self._axes[j])[1:]
        costs, gradients = self._at(x, np.vstack([singles, pairs]), len(singles))
        along_one, along_two = (
            own.reshape(len(FIVE_POINTS), -1) for own in np.split(costs[1:] - costs[0], [4 * size])
        )
        bends = _second_derivative(along_one)
        corner = np.diag(bends)
        corner[i, j] = corner[j, i] = (_second_derivative(along_two) - bends[i] - bends[j]) / 2
        mixed = five_point(gradients[1:].reshape(len(FIVE_POINTS), size, self.count), STEP)
        weight = self.conditional.data_weight
        return weight * np.hstack([mixed, corner]), weight * five_point(along_one, STEP)

    def _bordered(self, block: FloatArray, x: FloatArray, damping: float) -> FloatArray:
        border, slopes = self._border(x)
        border[:, self.count :] += damping * np.diag(abs(slopes))
        return np.block([[block, border[:, : self.count].T], [border]])

    def exact_hessian(self, x: FloatArray) -> FloatArray:
        return self._bordered(self.given(x).hessian(x[: self.count]), x, damping=0)

    def hessian(self, x: FloatArray) -> FloatArray:
        """Half of each |gradient| in u is added to its curvature, which is nil at a peak.

        A Newton step in a log is then at most about 2, and so cannot land far out on a plateau.
        """
        return self._bordered(self.given(x).hessian(x[: self.count]), x, damping=0.5)

    def hessian_block(self, x: FloatArray, columns: IntArray) -> FloatArray:
        """With its eigenvalues made positive, as proximal steps need."""
        own, others = columns[columns < self.count], columns[columns >= self.count]
        border, slopes = self._border(x)
        border[:, self.count :] += np.diag(abs(slopes)) / 2
        border = border[np.ix_(others - self.count, columns)]
        block = self.given(x).hessian_block(x[: self.count], own)
        hessian = np.nan_to_num(np.block([[block, border[:, : len(own)].T], [border]]))
        scale = np.sqrt(abs(np.diagonal(hessian)))
        scale[scale == 0] = 1
        values, vectors = np.linalg.eigh(hessian / scale / scale[:, None])
        root = vectors * np.sqrt(abs(values)) * scale[:, None]
        return root @ root.T

    # Scales and samples

    def curvature(self, x: FloatArray) -> FloatArray:
        """Each row bears on a log with a curvature of about 1."""
        return np.append(self.given(x).curvature(x[: self.count]), np.ones(len(self.free)))

    unit = 1.0

    @property
    def n_rows(self) -> int:
        return self.conditional.n_rows

    def subset(self, rows: IntArray) -> "JointObjective":
        return replace(self, conditional=self.conditional.subset(rows))


def _second_derivative(changes: FloatArray) -> FloatArray:
    """From the changes at `FIVE_POINTS` steps, along the first axis."""
    far_left, left, right, far_right = changes
    return (16 * (left + right) - (far_left + far_right)) / (12 * STEP**2)


def _costs(
    predictor: Predictor, z: FloatArray, n_gradients: int, block: Block
) -> tuple[FloatArray, FloatArray]:
    """At each row of the predictor's auxiliary parameters, for the same coefficients z."""
    n_points = len(predictor.auxiliary)
    family = predictor.family
    costs = np.zeros(n_points)
    gradients = np.zeros((n_gradients, len(z)))
    for piece in block.pieces:
        eta = predictor.eta(z[None], piece)
        for part in slices(n_points, CELLS / (len(piece) + 1)):
            given = predictor.given(piece, part)
            n_wanted = len(gradients[part])
            if n_wanted:
                kernel, score = family.kernel_and_score(piece.y, eta, **given)
                gradients[part] -= predictor.back(score[:n_wanted] * piece.weight, piece)
            else:
                kernel = family.log_kernel(piece.y, eta, **given)
            costs[part] -= kernel[:, 0] @ piece.weight
    return costs, gradients
