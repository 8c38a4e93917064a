"""The cost of a linear predictor, summed over blocks of rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from bayesfit._data.column import dense
from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.links import Family
from bayesfit._numeric import Array, slices
from bayesfit._statistics.rows import Block, Rows, add_terms


@dataclass(frozen=True, eq=False)
class Predictor:
    """The one place where X is applied. It holds no rows, so it can travel to where they are."""

    family: Family
    intercept: bool
    centre: Array

    def eta(self, points: Array, block: Block) -> Array:
        """The linear predictors, of shape (..., outputs, rows)."""
        shape = (*points.shape[:-1], self.family.outputs, len(block))
        table = points.reshape(-1, len(self.centre) + self.intercept)
        slopes = table[:, int(self.intercept) :]
        offset = slopes @ (block.origin - self.centre) + (table[:, 0] if self.intercept else 0)
        constant = len(block) > 1000 and not slopes.any()
        product = np.zeros(len(block)) if constant else slopes @ block.X.T
        return (product + offset[:, None]).reshape(shape)

    def back(self, by_row: Array, block: Block) -> Array:
        """The transpose of `eta`: a gradient, from derivatives in the predictors."""
        table = by_row.reshape(math.prod(by_row.shape[:-1]), len(block))
        sums = table.sum(1, keepdims=True)
        slopes = table @ block.X + sums * (block.origin - self.centre)
        full = np.concatenate([sums, slopes], axis=1) if self.intercept else slopes
        return full.reshape(*by_row.shape[:-2], -1)

    def design(self, block: Block, columns: Array | None = None) -> Array:
        """The chosen columns of [1, X - centre], as a dense matrix."""
        slopes = np.arange(-self.intercept, len(self.centre))[
            slice(None) if columns is None else columns
        ]
        design, chosen = np.ones((len(block), len(slopes))), slopes[slopes >= 0]
        design[:, slopes >= 0] = dense(block.X[:, chosen]) + (block.origin - self.centre)[chosen]
        return design

    def evaluate(self, with_gradient: bool, points: Array, block: Block) -> tuple[Array, Array]:
        values, gradients = np.zeros(len(points)), np.zeros(points.shape if with_gradient else 0)
        for piece in block.pieces:
            for part in slices(len(points), 2**16 / (len(piece) + 1)):
                eta = self.eta(points[part], piece)
                if with_gradient:
                    value, slope = self.family.value_and_slope(eta, piece)
                    gradients[part] += self.back(slope * piece.weight, piece)
                else:
                    value = self.family.value(eta, piece)
                values[part] += value[:, 0] @ piece.weight
        return values, gradients

    def gram(self, weight: Array, block: Block, left: Array, right: Array) -> Array:
        """D' diag(weight) D for the chosen columns of the design D, the intercept being -1."""
        chosen = np.union1d(left, right)
        slopes = chosen[chosen >= 0]
        X = block.X if len(slopes) == len(self.centre) else block.X[:, slopes]
        if sparse.issparse(X):
            inner = (X.T @ X.multiply(weight[:, None])).toarray()
        else:
            sign, rooted = np.sign(weight.sum()), X * np.sqrt(abs(weight))[:, None]
            inner = sign * (rooted.T @ rooted)
        shift, sums = np.append(1, (block.origin - self.centre)[slopes]), np.append(0, weight @ X)
        cross = np.outer(shift, sums + weight.sum() * shift / 2)
        full = cross + cross.T
        full[1:, 1:] += inner
        places = np.append(-1, slopes)
        return full[np.ix_(np.searchsorted(places, left), np.searchsorted(places, right))]

    def hessian(self, z: Array, columns: Array, block: Block) -> Array:
        output, feature = np.divmod(columns, len(self.centre) + self.intercept)
        feature = feature - self.intercept
        hessian = np.zeros((len(columns), len(columns)))
        for piece in block.pieces:
            second = self.family.terms(self.eta(z, piece), piece)[2]
            for k, j in combinations_with_replacement(np.unique(output), 2):
                a, b = (slice(*np.searchsorted(output, [i, i + 1])) for i in (k, j))
                weight = self.family.coupling(second, k, j) * piece.weight
                hessian[a, b] += self.gram(weight, piece, feature[a], feature[b])
                if k != j:
                    hessian[b, a] = hessian[a, b].T
        return hessian

    def squares(self, weight: Array, block: Block) -> Array:
        """The diagonal of D' diag(weight) D."""
        X, shift = block.X, block.origin - self.centre
        raw, sums = np.zeros((2, X.shape[1]))
        for part in slices(
            len(block), len(block) if sparse.issparse(X) else 2**16 / (X.shape[1] + 1)
        ):
            rows = X[part]
            raw += weight[part] @ (rows.multiply(rows) if sparse.issparse(X) else np.square(rows))
            sums += weight[part] @ rows
        slopes = np.maximum(raw + shift * (2 * sums + weight.sum() * shift), 0)
        return np.append([weight.sum()] * self.intercept, slopes)

    def typical(self, z: Array, block: Block) -> Array:
        """A curvature for each output and row, even where a loss is straight."""
        constant = (
            np.zeros(self.family.outputs)
            if not self.intercept
            else z.reshape(self.family.outputs, -1)[:, 0]
        )
        value, slope, second = self.family.terms(constant[:, None] + np.zeros(len(block)), block)
        if hasattr(self.family, "loss"):
            secant = (slope[0] ** 2 @ block.weight) / (2 * abs(value[0]) @ block.weight)
            return np.nan_to_num(secant, nan=1.0, posinf=1.0) * block.weight[None]
        return (
            np.array([self.family.coupling(second, k, k) for k in range(len(second))])
            * block.weight
        )

    def curvature(self, z: Array, block: Block) -> Array:
        return np.concatenate([self.squares(weight, block) for weight in self.typical(z, block)])

    def unit(self, z: Array, block: Block) -> float:
        if self.family.residual:
            return float(self.evaluate(False, z[None], block)[0][0])
        return float(self.typical(z, block).sum())


def _totals(family: Family, block: Block) -> tuple[Array, float, int]:
    return family.totals(block), float(block.weight.sum()), len(block)


def _column_sums(reference: Array, block: Block) -> Array:
    return block.weight @ block.X + block.weight.sum() * (block.origin - reference)


def _origin(block: Block) -> Array | None:
    return block.origin if len(block) else None


def _lowered(level: float, block: Block) -> Block:
    return replace(block, y=block.y - level)


@dataclass(frozen=True, eq=False)
class RowCost(NegativeLogLikelihood):
    """A `Family` summed over `Rows`. `varies` is false if even a constant predictor has no best."""

    coordinates: Coordinates
    predictor: Predictor
    rows: Rows
    start: Array
    varies: bool
    n_rows: int

    @classmethod
    def of(
        cls, rows: Rows, family: Family, width: int, intercept: bool, centred: bool
    ) -> "RowCost":
        totals, n, n_rows = rows.total(partial(_totals, family))
        n_rows = n_rows if rows.is_local else 1  # no subset of remote rows can be taken
        null, start = family.null(totals), np.zeros((family.outputs, width + intercept))
        varies = bool(np.isfinite(null).all())
        coordinates, centre = Coordinates(), np.zeros(width)
        if intercept and centred and n > 0:
            reference = rows.total(_origin, _either)
            centre = reference + rows.total(partial(_column_sums, reference)) / n
            coordinates = Coordinates(centre, float(null[0]) if family.residual else 0.0)
            if family.residual:
                rows = rows.map(partial(_lowered, coordinates.level))
            elif varies:
                start[:, 0] = null
        return cls(
            coordinates, Predictor(family, intercept, centre), rows, start.ravel(), varies, n_rows
        )

    @cached_property
    def unit(self) -> float:  # type: ignore[override]
        return float(self.rows.total(partial(self.predictor.unit, self.start)))

    def many(self, points: Array, with_gradient: bool = False) -> tuple[Array, Any]:
        values, gradients = self.rows.total(partial(self.predictor.evaluate, with_gradient, points))
        return values, gradients

    def hessian(self, z: Array, columns: Array | None = None) -> Array:
        columns = np.arange(len(z)) if columns is None else columns
        return self.rows.total(partial(self.predictor.hessian, z, columns))

    def hessian_operator(self, z: Array) -> Callable[[Array], Array]:
        predictor, family = self.predictor, self.predictor.family
        blocks = self.rows.local_blocks("A fit with this many coefficients")
        seconds = [family.terms(predictor.eta(z, block), block)[2] for block in blocks]
        outputs = range(family.outputs)

        def product(v: Array, block: Block, second: Array) -> Array:
            change = predictor.eta(v, block)
            bent = [
                sum(family.coupling(second, k, j) * change[j] for j in outputs) for k in outputs
            ]
            return predictor.back(np.array(bent) * block.weight, block)

        return lambda v: reduce(add_terms, (product(v, *part) for part in zip(blocks, seconds)))

    @cached_property
    def _curvature(self) -> Array:
        return self.rows.total(partial(self.predictor.curvature, self.start))

    def curvature(self) -> Array:
        return self._curvature

    def subset(self, rows: Array) -> "RowCost":
        return replace(self, rows=self.rows.subset(rows), n_rows=len(rows))

    def batch(self, rows: Array) -> Callable[[Array], Array]:
        block, predictor = self.rows.whole[rows], self.predictor
        return lambda z: predictor.back(
            predictor.family.slope(predictor.eta(z, block), block) * block.weight, block
        )


def _either(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first
