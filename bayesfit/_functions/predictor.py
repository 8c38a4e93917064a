"""The linear predictor of a block of rows, and the chain rule back to its coefficients."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
import scipy

from bayesfit._data.column import dense
from bayesfit._numeric import FloatArray, IntArray, slices, totals
from bayesfit._statistics.rows import Block
from bayesfit.families import Family
from bayesfit.parameters._parameter import ParameterVector

CELLS = 2**16
"""In a temporary array, so that it stays in the cache."""
MANY_ROWS = 1000
"""With more, it pays to look whether all the slopes are zero before multiplying by X."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """The one place where X is applied. It holds no rows, so it can travel to where they are.

    The design D is [1, X - centre], or X - centre without an intercept. A cost is the negative
    of the family's log kernel, summed over the weighted rows.
    """

    family: Family
    intercept: bool
    centre: FloatArray
    auxiliary: FloatArray = field(default_factory=lambda: np.zeros((1, 0)))
    """The family's auxiliary parameters: one row for all points, or one for each."""

    @property
    def width(self) -> int:
        """The coefficients of one output."""
        return len(self.centre) + self.intercept

    @cached_property
    def _auxiliary_parameters(self) -> ParameterVector:
        return ParameterVector(tuple(self.family.auxiliary))

    def given(self, block: Block, points: slice | None = None) -> Mapping[str, FloatArray]:
        """The family's keywords: the rows' inputs, and the auxiliary parameters of some points."""
        if not self.auxiliary.size:
            return block.inputs
        values = self.auxiliary  # with as many axes as eta, so that a vector's entries broadcast
        if points is not None:
            values = values[points, None] if len(values) > 1 else values[None]
        return {**block.inputs, **self._auxiliary_parameters.by_name(values)}

    def eta(self, points: FloatArray, block: Block) -> FloatArray:
        """The linear predictors D z, of shape (..., outputs, rows)."""
        table = points.reshape(math.prod(points.shape[:-1]) * self.family.outputs, self.width)
        slopes = table[:, int(self.intercept) :]
        offset = slopes @ (block.origin - self.centre)
        if self.intercept:
            offset = offset + table[:, 0]
        is_constant = len(block) > MANY_ROWS and not slopes.any()
        product = np.zeros(len(block)) if is_constant else block.columns.times(slopes)
        shape = (*points.shape[:-1], self.family.outputs, len(block))
        return (product + offset[:, None]).reshape(shape)

    def eta_by_group(self, points: FloatArray, block: Block) -> FloatArray:
        """Each row's only predictor at its own group's point, of which there is a row for each."""
        if len(points) == 1:
            return self.eta(points[0], block)[0]
        slopes = points[:, int(self.intercept) :]
        offsets = slopes @ (block.origin - self.centre) + (points[:, 0] if self.intercept else 0)
        if isinstance(block.X, np.ndarray):
            return np.vecdot(block.X, slopes[block.codes]) + offsets[block.codes]
        entries = block.X.tocoo()
        products = entries.data * slopes[block.codes[entries.row], entries.col]
        return totals(entries.row, products, len(block)) + offsets[block.codes]

    def back(self, by_row: FloatArray, block: Block) -> FloatArray:
        """D' times derivatives in the predictors, which gives those in the coefficients."""
        table = by_row.reshape(math.prod(by_row.shape[:-1]), len(block))
        sums = table.sum(1, keepdims=True)
        slopes = table @ block.X + sums * (block.origin - self.centre)
        full = np.concatenate([sums, slopes], axis=1) if self.intercept else slopes
        return full.reshape(*by_row.shape[:-2], by_row.shape[-2] * self.width)

    def design(self, block: Block, columns: IntArray | None = None) -> FloatArray:
        """The chosen columns of D, as a dense matrix."""
        if columns is None:
            design = np.empty((len(block), self.width))
            design[:, : int(self.intercept)] = 1
            np.add(dense(block.X), block.origin - self.centre, out=design[:, int(self.intercept) :])
            return design
        features = np.arange(self.width)[columns] - self.intercept  # the intercept is -1
        slopes = features[features >= 0]
        design = np.ones((len(block), len(features)))
        design[:, features >= 0] = dense(block.X[:, slopes]) + (block.origin - self.centre)[slopes]
        return design

    def evaluate(
        self, with_gradient: bool, points: FloatArray, block: Block
    ) -> tuple[FloatArray, FloatArray]:
        """The cost at each point and, if asked for, its gradient."""
        values = np.zeros(len(points))
        gradients = np.zeros(points.shape if with_gradient else 0)
        for piece in block.long_pieces if len(points) == 1 else block.pieces:
            for part in slices(len(points), CELLS / (len(piece) + 1)):
                eta = self.eta(points[part], piece)
                given = self.given(piece, part)
                if with_gradient:
                    kernel, score = self.family.kernel_and_score(piece.y, eta, **given)
                    gradients[part] -= self.back(score * piece.weight, piece)
                else:
                    kernel = self.family.log_kernel(piece.y, eta, **given)
                values[part] -= kernel[:, 0] @ piece.weight
        return values, gradients

    def score(self, eta: FloatArray, block: Block) -> FloatArray:
        return self.family.score(block.y, eta, **self.given(block))

    def second_derivatives(self, eta: FloatArray, block: Block) -> FloatArray:
        """What `Family.mixed_derivative` takes."""
        second = self.family.derivatives(block.y, eta, **self.given(block))[1]
        return np.broadcast_to(second, eta.shape)

    def hessian(self, z: FloatArray, columns: IntArray, block: Block) -> FloatArray:
        """D' W D for the chosen coefficients, with a weight W for each pair of outputs."""
        output, feature = np.divmod(columns, self.width or 1)
        feature = feature - self.intercept
        hessian = np.zeros((len(columns), len(columns)))
        for piece in block.pieces:
            second = self.second_derivatives(self.eta(z, piece), piece)
            for k, j in combinations_with_replacement(np.unique(output), 2):
                of_k = slice(*np.searchsorted(output, [k, k + 1]))
                of_j = slice(*np.searchsorted(output, [j, j + 1]))
                weight = -self.family.mixed_derivative(second, k, j) * piece.weight
                hessian[of_k, of_j] += self.gram(weight, piece, feature[of_k], feature[of_j])
                if k != j:
                    hessian[of_j, of_k] = hessian[of_k, of_j].T
        return hessian

    def gram(self, weight: FloatArray, block: Block, left: IntArray, right: IntArray) -> FloatArray:
        """D' diag(weight) D for the chosen features, the intercept being -1.

        With s the shift from the block's X to D, that is X'WX + s w'X + X'w s' + sum(w) s s'.
        """
        chosen = np.union1d(left, right)
        slopes = chosen[chosen >= 0]
        X = block.columns.at(slopes)
        shift = np.append(1, (block.origin - self.centre)[slopes])
        sums = np.append(0, weight @ X)
        cross = np.outer(shift, sums + weight.sum() * shift / 2)
        full = cross + cross.T
        full[1:, 1:] += _weighted_products(X, weight)
        places = np.append(-1, slopes)
        if len(left) == len(right) == len(places):
            return full
        return full[np.ix_(np.searchsorted(places, left), np.searchsorted(places, right))]

    def squares(self, weight: FloatArray, block: Block) -> FloatArray:
        """The diagonal of D' diag(weight) D."""
        X, shift = block.X, block.origin - self.centre
        if isinstance(X, np.ndarray):
            raw, sums = np.zeros((2, X.shape[1]))
            for part in slices(len(block), CELLS / (X.shape[1] + 1)):
                raw += weight[part] @ np.square(X[part])
                sums += weight[part] @ X[part]
        else:
            squared = scipy.sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
            raw, sums = weight @ squared, weight @ X
        slopes = np.maximum(raw + shift * (2 * sums + weight.sum() * shift), 0)
        return np.append(weight.sum(), slopes) if self.intercept else slopes

    def _without_slopes(self, z: FloatArray, block: Block) -> FloatArray:
        """The predictors of the intercepts alone."""
        table = z.reshape(self.family.outputs, self.width)
        intercepts = table[:, :1] if self.intercept else np.zeros((len(table), 1))
        return intercepts + np.zeros(len(block))

    def curvature(self, z: FloatArray, block: Block) -> FloatArray:
        """A typical diagonal of the Hessian, near a point z that has no slopes."""
        eta = self._without_slopes(z, block)
        by_output = self.family.information(block.y, eta, block.weight, **self.given(block))
        return np.concatenate([self.squares(weight, block) for weight in by_output])

    def unit(self, z: FloatArray, block: Block) -> float:
        """A typical size of the cost, near a point z that has no slopes."""
        eta = self._without_slopes(z, block)
        return self.family.cost_unit(block.y, eta, block.weight, **self.given(block))


def _weighted_products(X: "FloatArray | scipy.sparse.csr_array", weight: FloatArray) -> FloatArray:
    """X' diag(weight) X. If the weights have one sign, BLAS does it in half the time."""
    if not isinstance(X, np.ndarray):
        return (X.T @ X.multiply(weight[:, None])).toarray()
    if weight.min(initial=0) < 0 < weight.max(initial=0):
        return (X.T * weight) @ X
    rooted = X * np.sqrt(abs(weight))[:, None]
    return np.sign(weight.sum()) * (rooted.T @ rooted)
