"""Jeffreys' prior for logistic and Poisson regression, whose mode is Firth's estimate."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.wishart import inverse_factor
from bayesfit._errors import ModelError
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import FloatArray, IntArray, diagonal, slices
from bayesfit._statistics.rows import Block

INFORMATION_CELLS = 2**22
"""The numbers, 32 MB of them, in the information matrices of the points that are taken at once."""
DESIGN_CELLS = 2**20
"""The numbers, 8 MB of them, in the weighted copies of a design, of which each point needs one."""
COLLINEAR = 1e-13
"""An eigenvalue of the information, scaled to a unit diagonal, that is zero but for round-off."""


class Firth(NegativeLogLikelihood):
    """The data's cost, less half the log determinant of the information X' W X.

    That term is the log of Jeffreys' prior. With a canonical link it removes the first-order bias
    of the MLE (Firth, 1993), and it keeps the estimate finite when the classes are separated
    (Heinze and Schemper, 2002).
    """

    def __init__(self, plain: RowCost) -> None:
        self.plain = plain
        self.coordinates = plain.coordinates
        self.start = plain.start

    @property
    def unit(self) -> float:
        return self.plain.unit

    @property
    def of_data(self) -> RowCost:
        return self.plain

    def log_prior(self, points: FloatArray) -> FloatArray:
        """Jeffreys' log density at each point: half the log determinant of the information."""
        values = np.empty(len(points))
        for part in _a_few_at_a_time(points):
            values[part] = _half_log_determinant(self._whitening(points[part]))
        return values

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        """The cost is infinite where the information is singular."""
        values, gradients = self.plain.many(points, with_gradient)
        for part in _a_few_at_a_time(points):
            whitening = self._whitening(points[part])
            values[part] -= _half_log_determinant(whitening)
            if with_gradient:
                of_block = partial(_penalty_gradient, self.plain.predictor, points[part], whitening)
                gradients[part] += np.nan_to_num(self.plain.rows.total(of_block))
        return np.where(np.isnan(values), np.inf, values), gradients

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        """The Hessian at fixed leverages, which is positive and close to the true one."""
        point = z[None]
        of_block = partial(_penalty_hessian, self.plain.predictor, point, self._whitening(point))
        hessian = self.plain.hessian(z) + np.nan_to_num(self.plain.rows.total(of_block))
        return hessian if columns is None else hessian[np.ix_(columns, columns)]

    def curvature(self) -> FloatArray:
        return self.plain.curvature()

    def batch(self, rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        raise ModelError(
            "Jeffreys' prior depends on all the rows at once, so SGD cannot serve it. Use GD or "
            "Newton."
        )

    def _whitening(self, points: FloatArray) -> FloatArray:
        """At each point the inverse Cholesky factor of the information, or NaN if it has none."""
        information = self.plain.rows.total(partial(_information, self.plain.predictor, points))
        return inverse_factor(information + self._collinear_information)

    @cached_property
    def _collinear_information(self) -> FloatArray:
        """A constant that stands in for the information in directions where there is none.

        With collinear columns the determinant would be zero at every point. Adding this makes it
        that of the identified directions, times a constant.
        """
        curvature = self.curvature()
        scale = np.sqrt(np.where(curvature > 0, curvature, 1))
        scaled = self.plain.hessian(self.start) / scale / scale[:, None]
        eigenvalues, eigenvectors = np.linalg.eigh(scaled)
        null = eigenvectors[:, eigenvalues < COLLINEAR] * scale[:, None]
        return null @ null.T


def _a_few_at_a_time(points: FloatArray) -> Iterator[slice]:
    count, size = points.shape
    return slices(count, INFORMATION_CELLS / size**2)


def _half_log_determinant(whitening: FloatArray) -> FloatArray:
    """Of the information, from the inverse of its Cholesky factor."""
    return -np.log(diagonal(whitening)).sum(-1)


class _Tile(NamedTuple):
    """Some rows at some of the points."""

    points: slice
    design: FloatArray
    weight: FloatArray
    """By point and row, the diagonal of W."""
    skew: FloatArray
    """By point and row, the derivative of the log of that weight in the linear predictor."""

    def leverage(self, whitening: FloatArray) -> FloatArray:
        """By point and row, the diagonal of the hat matrix: h = w x' (X' W X)^-1 x."""
        whitened = whitening[self.points] @ self.design.T
        return self.weight * (whitened**2).sum(1)


def _tiles(predictor: Predictor, points: FloatArray, block: Block) -> Iterator[_Tile]:
    """Tiles that cover every row of the block at every point."""
    for piece in block.pieces:
        design = predictor.design(piece)
        for part in slices(len(points), DESIGN_CELLS / (design.size + 1)):
            eta = predictor.eta(points[part], piece)
            curvature = predictor.family.expected_curvature(piece.y, eta, **piece.inputs)
            weight = piece.weight * curvature[:, 0]
            yield _Tile(part, design, weight, predictor.family.skew(eta)[:, 0])


def _information(predictor: Predictor, points: FloatArray, block: Block) -> FloatArray:
    """A block's share of X' W X, at each point."""
    count, size = points.shape
    total = np.zeros((count, size, size))
    for tile in _tiles(predictor, points, block):
        total[tile.points] += (tile.design.T * tile.weight[:, None]) @ tile.design
    return total


def _penalty_gradient(
    predictor: Predictor, points: FloatArray, whitening: FloatArray, block: Block
) -> FloatArray:
    """A block's share of the gradient of -log det(X' W X) / 2, which is -X' (h skew) / 2."""
    total = np.zeros(points.shape)
    for tile in _tiles(predictor, points, block):
        total[tile.points] -= (tile.leverage(whitening) * tile.skew) @ tile.design / 2
    return total


def _penalty_hessian(
    predictor: Predictor, point: FloatArray, whitening: FloatArray, block: Block
) -> FloatArray:
    """A block's share of the derivative of that gradient, with the leverages h held fixed.

    The penalty then acts as extra data. A logistic row gains h / 2 successes and h / 2 failures,
    whose weight is h p (1 - p). A Poisson count gains h / 2, which adds no weight. Both weights
    are h (1 - skew^2) / 4. For other links that is only near the truth, which Newton can bear.
    """
    size = point.shape[1]
    total = np.zeros((size, size))
    for tile in _tiles(predictor, point, block):
        extra_weight = tile.leverage(whitening) * np.maximum(1 - tile.skew**2, 0) / 4
        total += (tile.design.T * extra_weight) @ tile.design
    return total
