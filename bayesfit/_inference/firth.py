"""Jeffreys' prior for logistic and Poisson regression, whose mode is Firth's estimate."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesfit._errors import ModelError
from bayesfit._kernels.costs import Cost
from bayesfit._kernels.row_cost import Predictor, RowCost
from bayesfit._numeric import Array
from bayesfit._statistics.rows import Block


class Firth(Cost):
    """The data's cost less half the log determinant of its Hessian.

    `hessian` is that of Firth's pseudo-data, which is positive and close to the true one.
    """

    def __init__(self, plain: RowCost) -> None:
        self.plain, self.coordinates, self.start, self.unit = (
            plain,
            plain.coordinates,
            plain.start,
            plain.unit,
        )

    @cached_property
    def _pins(self) -> Array:
        """Stands in for the information along collinear directions, where there is none."""
        scale = np.sqrt(np.where(self.curvature() > 0, self.curvature(), 1))
        values, vectors = np.linalg.eigh(self.plain.hessian(self.start) / scale / scale[:, None])
        null = vectors[:, values < 1e-13] * scale[:, None]
        return null @ null.T

    def _adjustment(
        self, z: Array, with_gradient: bool, bend: bool = False
    ) -> tuple[float, Array, Array]:
        information = self.plain.hessian(z)
        try:
            factor = np.linalg.cholesky(information + self._pins)
        except np.linalg.LinAlgError:
            return np.inf, np.zeros(len(z)), information
        value, gradient = -np.log(np.diagonal(factor)).sum(), np.zeros(len(z))
        if with_gradient:
            by_block = partial(
                _leverage_terms, self.plain.predictor, z, np.linalg.inv(factor), bend
            )
            gradient, extra = self.plain.rows.total(by_block)
            information = information + extra
        return value, gradient, information

    def many(self, points: Array, with_gradient: bool = False) -> tuple[Array, Any]:
        values, gradients = self.plain.many(points, with_gradient)
        extra, slopes, _ = zip(*(self._adjustment(z, with_gradient) for z in points))
        return values + np.array(extra), gradients + np.array(slopes) if with_gradient else None

    def hessian(self, z: Array, columns: Array | None = None) -> Array:
        full = self._adjustment(z, with_gradient=True, bend=True)[2]
        return full if columns is None else full[np.ix_(columns, columns)]

    def curvature(self) -> Array:
        return self.plain.curvature()

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        raise ModelError(
            "Jeffreys' prior depends on all the rows at once, so SGD cannot serve it. Use GD or "
            "Newton."
        )


def _leverage_terms(
    predictor: Predictor, z: Array, whiten: Array, bend: bool, block: Block
) -> tuple[Array, Array]:
    gradient, extra = np.zeros(len(z)), np.zeros((len(z), len(z)))
    link: Any = predictor.link
    for piece in block.pieces:
        eta, design = predictor.eta(z, piece), predictor.design(piece)
        leverage = piece.weight * link.terms(eta, piece)[2][0] * ((design @ whiten.T) ** 2).sum(1)
        skew = link.skew(eta)[0]
        gradient -= (leverage * skew) @ design / 2
        if bend:
            extra += (design.T * (leverage * (1 - skew**2) / 4)) @ design
    return gradient, extra
