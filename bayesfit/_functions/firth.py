"""Jeffreys' prior for logistic and Poisson regression, whose mode is Firth's estimate."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesfit._distributions.wishart import inverse_factor
from bayesfit._errors import ModelError
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.predictor import Predictor
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import Array, diagonal, slices
from bayesfit._statistics.rows import Block


class Firth(NegativeLogLikelihood):
    """The data's cost less half the log determinant of its Hessian.

    `hessian` is that of Firth's pseudo-data, which is positive and close to the true one.
    """

    def __init__(self, plain: RowCost) -> None:
        self.plain, self.coordinates = plain, plain.coordinates
        self.start, self.unit = plain.start, plain.unit

    @property
    def of_data(self) -> RowCost:
        return self.plain

    @cached_property
    def _constraint_rows(self) -> Array:
        """Stands in for the information along collinear directions, where there is none."""
        scale = np.sqrt(np.where(self.curvature() > 0, self.curvature(), 1))
        values, vectors = np.linalg.eigh(self.plain.hessian(self.start) / scale / scale[:, None])
        null = vectors[:, values < 1e-13] * scale[:, None]
        return null @ null.T

    def _whitening(self, points: Array) -> Array:
        """The inverse of a square root of the information: NaN where that is singular."""
        information = self.plain.rows.total(partial(_information, self.plain.predictor, points))
        return inverse_factor(information + self._constraint_rows)

    def log_prior(self, points: Array) -> Array:
        """Jeffreys' log density at each point: half the log determinant of the information."""
        values = np.empty(len(points))
        for part in slices(len(points), 2**22 / points.shape[1] ** 2):
            values[part] = -np.log(diagonal(self._whitening(points[part]))).sum(-1)
        return values

    def many(self, points: Array, with_gradient: bool = False) -> tuple[Array, Any]:
        values, gradients = self.plain.many(points, with_gradient)
        for part in slices(len(points), 2**22 / points.shape[1] ** 2):
            whiten = self._whitening(points[part])
            values[part] += np.log(diagonal(whiten)).sum(-1)
            if with_gradient:
                by_block = partial(_pull, self.plain.predictor, points[part], whiten)
                gradients[part] += np.nan_to_num(self.plain.rows.total(by_block))
        return np.where(np.isnan(values), np.inf, values), gradients

    def hessian(self, z: Array, columns: Array | None = None) -> Array:
        by_block = partial(_bend, self.plain.predictor, z[None], self._whitening(z[None]))
        full = self.plain.hessian(z) + np.nan_to_num(self.plain.rows.total(by_block))
        return full if columns is None else full[np.ix_(columns, columns)]

    def curvature(self) -> Array:
        return self.plain.curvature()

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        raise ModelError(
            "Jeffreys' prior depends on all the rows at once, so SGD cannot serve it. Use GD or "
            "Newton."
        )


def _pieces(
    predictor: Predictor, points: Array, block: Block
) -> Iterator[tuple[slice, Array, Array, Array]]:
    """For some of the points and rows: the design, and by point each row's weight and skew."""
    for piece in block.pieces:
        design = predictor.design(piece)
        for part in slices(len(points), 2**20 / (design.size + 1)):
            eta = predictor.eta(points[part], piece)
            yield (
                part,
                design,
                -piece.weight * predictor.second_derivatives(eta, piece)[:, 0],
                predictor.family.skew(eta)[:, 0],
            )


def _information(predictor: Predictor, points: Array, block: Block) -> Array:
    total = np.zeros((*points.shape, points.shape[1]))
    for part, design, weight, _ in _pieces(predictor, points, block):
        total[part] += (design.T * weight[:, None]) @ design
    return total


def _leverage(design: Array, weight: Array, whiten: Array) -> Array:
    return weight * ((whiten @ design.T) ** 2).sum(1)


def _pull(predictor: Predictor, points: Array, whiten: Array, block: Block) -> Array:
    total = np.zeros(points.shape)
    for part, design, weight, skew in _pieces(predictor, points, block):
        total[part] -= (_leverage(design, weight, whiten[part]) * skew) @ design / 2
    return total


def _bend(predictor: Predictor, point: Array, whiten: Array, block: Block) -> Array:
    return sum(
        (design.T * (_leverage(design, weight, whiten) * (1 - skew**2) / 4)) @ design
        for _, design, weight, skew in _pieces(predictor, point, block)
    )
