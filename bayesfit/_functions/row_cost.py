"""The cost of a linear predictor, summed over blocks of rows."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from bayesfit._functions.coordinates import Coordinates
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.guesses import best_guesses, some_rows
from bayesfit._functions.predictor import Predictor
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.rows import Block, Rows, add_terms
from bayesfit.families import Family
from bayesfit.optimize._linear_rows import Gathered
from bayesfit.parameters import Parameter
from bayesfit.parameters._parameter import ParameterVector

MOST_MADE_DENSE = 500
"""With no more columns, a sparse X's batches are quicker if they are made dense."""


@dataclass(frozen=True, eq=False)
class RowCost(NegativeLogLikelihood):
    """The negative log kernel of a `Family`, summed over `Rows`."""

    coordinates: Coordinates
    predictor: Predictor
    rows: Rows
    start: FloatArray
    has_finite_intercepts: bool
    n_rows: int

    @classmethod
    def of(
        cls,
        rows: Rows,
        family: Family,
        width: int,
        intercept: bool,
        centred: bool,
        users: Mapping[Hashable, float] | None = None,
    ) -> "RowCost":
        """It starts at the best constant predictor, if it has an intercept and is `centred`.

        `users` are values from which the auxiliary parameters may start.
        """
        totals, n, n_rows = rows.total(partial(_totals, family))
        constant, auxiliary = family.best_constant(totals), np.zeros(0)
        is_finite = constant is not None and bool(np.isfinite(constant).all())
        if constant is not None and family.is_tested and family.auxiliary:
            level = constant if is_finite and intercept else np.zeros(1)
            block = some_rows(rows)
            auxiliary = auxiliary_guess(family, block, np.full(len(block), level[0]))
        elif constant is None or family.auxiliary:
            constant, auxiliary = _guess(rows, family, intercept, users or {})
        start = np.zeros((family.outputs, width + intercept))
        coordinates, centre = Coordinates(), np.zeros(width)
        if intercept and centred and n > 0:
            centre = column_means(rows, n)
            coordinates = Coordinates(centre)
            if family.depends_on_residual:  # then y is centred too
                coordinates = Coordinates(centre, float(constant[0]))
                rows = rows.map(partial(_lowered, coordinates.level))
            elif np.isfinite(constant).all():
                start[:, 0] = constant
        predictor = Predictor(family, intercept, centre, auxiliary[None])
        # No subset of remote rows can be taken.
        return cls(
            coordinates, predictor, rows, start.ravel(), is_finite, n_rows if rows.is_local else 1
        )

    def given(self, auxiliary: FloatArray) -> "RowCost":
        if not self.predictor.auxiliary.size:
            return self
        return replace(self, predictor=replace(self.predictor, auxiliary=np.atleast_2d(auxiliary)))

    @cached_property
    def unit(self) -> float:
        return float(self.rows.total(partial(self.predictor.unit, self.start)))

    def many(
        self, points: FloatArray, with_gradient: bool = False
    ) -> tuple[FloatArray, FloatArray]:
        values, gradients = self.rows.total(partial(self.predictor.evaluate, with_gradient, points))
        return values, gradients

    def hessian(self, z: FloatArray, columns: IntArray | None = None) -> FloatArray:
        """The last is kept, since the check of an estimate and its standard errors both ask."""
        columns = np.arange(len(z)) if columns is None else columns
        key = z.tobytes() + columns.tobytes()
        if key not in self._last_hessian:
            self._last_hessian.clear()
            self._last_hessian[key] = self.rows.total(partial(self.predictor.hessian, z, columns))
        return self._last_hessian[key].copy()

    @cached_property
    def _last_hessian(self) -> dict[bytes, FloatArray]:
        return {}

    def hessian_operator(self, z: FloatArray) -> Callable[[FloatArray], FloatArray]:
        predictor, family = self.predictor, self.predictor.family
        blocks = self.rows.local_blocks("A fit with this many coefficients")
        seconds = [predictor.second_derivatives(predictor.eta(z, block), block) for block in blocks]
        outputs = range(family.outputs)

        def of_block(v: FloatArray, block: Block, second: FloatArray) -> FloatArray:
            """D' W D v."""
            change = predictor.eta(v, block)
            weighted = [
                sum(family.mixed_derivative(second, k, j) * change[j] for j in outputs)
                for k in outputs
            ]
            return -predictor.back(np.array(weighted) * block.weight, block)

        return lambda v: reduce(add_terms, map(partial(of_block, v), blocks, seconds))

    @cached_property
    def _curvature(self) -> FloatArray:
        return self.rows.total(partial(self.predictor.curvature, self.start))

    def curvature(self) -> FloatArray:
        return self._curvature

    def subset(self, rows: IntArray) -> "RowCost":
        return replace(self, rows=self.rows.subset(rows), n_rows=len(rows))

    def batch(self, rows: IntArray) -> Callable[[FloatArray], FloatArray]:
        block, predictor = self.rows.whole[rows], self.predictor
        minus_weight = -block.weight

        def gradient(z: FloatArray) -> FloatArray:
            score = predictor.score(predictor.eta(z, block), block)
            return predictor.back(score * minus_weight, block)

        return gradient

    def gatherer(self) -> Callable[[IntArray], Gathered] | None:
        predictor = self.predictor
        is_dense = isinstance(self.rows.whole.X, np.ndarray)
        if predictor.family.outputs > 1 or predictor.auxiliary.size:
            return None
        return self._gather if is_dense or predictor.width <= MOST_MADE_DENSE else None

    def _gather(self, rows: IntArray) -> Gathered:
        block, family = self.rows.whole[rows], self.predictor.family
        score_of_family: Callable[..., FloatArray] = family.score
        has_weights = bool((block.weight != 1).any())

        def score_of(part: slice | int) -> Callable[[FloatArray], FloatArray]:
            inputs = {name: values[part] for name, values in block.inputs.items()}
            score = partial(score_of_family, block.y[part], **inputs)
            return (lambda eta: score(eta) * block.weight[part]) if has_weights else score

        constant = family.constant_curvature
        return Gathered(
            self.predictor.design(block),
            score_of,
            curvature=None if constant is None else constant * block.weight,
            takes_scalars=constant is not None or (family.is_tested and family.is_likelihood),
        )


def _totals(family: Family, block: Block) -> tuple[FloatArray, float, int]:
    totals = family.totals(block.y, block.weight, **block.inputs)
    return totals, float(block.weight.sum()), len(block)


def auxiliary_guess(family: Family, block: Block, eta: FloatArray) -> FloatArray:
    """The family's own, for some rows and their predictors. Where that fails, a plain value."""
    guess = family.guess_auxiliary(block.y, eta, block.weight, **block.inputs) if len(eta) else None
    values = []
    for parameter, place in ParameterVector(tuple(family.auxiliary)):
        support = parameter.support
        if guess is not None and np.isfinite(support.unconstrain(guess[place])).all():
            values.append(guess[place])
        else:
            values.append(support.constrain(np.zeros(len(parameter.names))))
    return np.concatenate(values)


def _guess(
    rows: Rows, family: Family, intercept: bool, users: Mapping[Hashable, float]
) -> tuple[FloatArray, FloatArray]:
    """A constant predictor, and auxiliary parameters to go with it, that suit the rows."""
    block = some_rows(rows)
    block = replace(block, X=np.empty((len(block), 0)), origin=np.zeros(0))

    def log_likelihood(points: FloatArray) -> FloatArray:
        predictor = Predictor(family, True, np.zeros(0), points[:, 1:])
        constants = np.repeat(points[:, :1], family.outputs, axis=1)
        return -predictor.evaluate(False, constants, block)[0]

    constant = Parameter("eta", start=None if intercept else 0.0)
    best = best_guesses([constant, *family.auxiliary], block.y, log_likelihood, users)[0]
    return best[:1], best[1:]


def column_means(rows: Rows, n: float) -> FloatArray:
    """Summed about one block's origin, so that columns far from zero keep their digits."""
    reference = rows.total(_origin, _either)
    return reference + rows.total(partial(_column_sums, reference)) / n


def _origin(block: Block) -> FloatArray | None:
    return block.origin if len(block) else None


def _either(first: FloatArray | None, second: FloatArray | None) -> FloatArray | None:
    return second if first is None else first


def _column_sums(reference: FloatArray, block: Block) -> FloatArray:
    return block.weight @ block.X + block.weight.sum() * (block.origin - reference)


def _lowered(level: float, block: Block) -> Block:
    return replace(block, y=block.y - level)
