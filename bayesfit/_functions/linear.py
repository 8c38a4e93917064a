"""The likelihood function of a linear regression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._errors import check_size, listing
from bayesfit._functions.base import LeastSquaresFunction
from bayesfit._functions.costs import NegativeLogLikelihood, Squares
from bayesfit._functions.rank import RowSpace, tolerance
from bayesfit._functions.results import Estimate, Flag, flag
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import Array, apply, norm, triangle
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.rows import Rows
from bayesfit.families._loss import LossFamily
from bayesfit.losses import Squared

MOST_DENSE_COLUMNS = 3000
"""A sparse X with more columns gets a MAP only: anything else would make it dense."""


class LeastSquares(NamedTuple):
    """One best fit of each group. `spread` is each coefficient's standard error at unit noise."""

    solution: Array
    spread: Array
    rss: Array
    rank: Array
    space: RowSpace


@dataclass(frozen=True, eq=False)
class Linear(LeastSquaresFunction):
    """The rows themselves are kept only for a sparse X, or for SGD."""

    statistics: TriangularFactor | Rows
    intercept: bool

    @property
    def closed_form_is_costly(self) -> bool:
        return isinstance(self.statistics, Rows)

    @property
    def too_wide(self) -> bool:
        return isinstance(self.statistics, Rows) and len(self.coefficients) > MOST_DENSE_COLUMNS

    @cached_property
    def factor(self) -> TriangularFactor:
        if isinstance(self.statistics, TriangularFactor):
            return self.statistics
        count = len(self.coefficients)
        check_size(
            8 * len(self.n) * count**2,
            f"A dense covariance of {count:,} coefficients, with its work space,",
            "Use fit.map or summary(posterior=False), or fewer columns.",
        )
        return self.statistics.factor(len(self.n))

    def _cost(self, centred: bool) -> NegativeLogLikelihood:
        if isinstance(self.statistics, TriangularFactor):
            return Squares.of(self.statistics, self.intercept, centred)
        width = len(self.coefficients) - self.intercept
        return RowCost.of(
            self.statistics, LossFamily(Squared(), 0.5), width, self.intercept, centred
        )

    def residual_df(self) -> Array:
        return super().residual_df() if self.too_wide else self.n - self.least_squares.rank

    def constants(self) -> Array:
        return self.statistics.constants()

    def residuals(self, theta: Array) -> Array:
        """A square root of the cross-products of [design, y - design @ theta], for each group."""
        theta = np.broadcast_to(theta, (len(self.n), len(self.coefficients)))
        factor = self.factor.less(theta[:, int(self.intercept) :])
        if self.intercept and theta[:, 0].any():
            factor = replace(
                factor, origin=factor.origin - theta[:, :1] * np.eye(theta.shape[1])[-1]
            )
        return factor.uncentred(self.intercept)

    def row_space(self, columns: Array) -> RowSpace:
        return RowSpace.of(self.factor.uncentred(self.intercept)[..., columns], columns)

    def row_space_at(self, z: Array, columns: Array) -> RowSpace:
        return self.row_space(columns)

    @cached_property
    def least_squares(self) -> LeastSquares:
        full, count = self.factor.uncentred(self.intercept), len(self.coefficients)
        space = RowSpace.of(full[..., :-1], np.arange(count))
        solution, spread = np.zeros((2, len(full), count))
        rss, rank = np.zeros(len(full)), np.full(len(full), count)
        regular = np.setdiff1d(np.arange(len(full)), space.groups)
        if len(regular):
            root = triangle(full[regular])
            solution[regular] = np.linalg.solve(root[:, :-1, :-1], root[:, :-1, -1:])[..., 0]
            spread[regular], rss[regular] = (
                norm(np.linalg.inv(root[:, :-1, :-1])),
                root[:, -1, -1] ** 2,
            )
            refined = self.factor.solution[:, 1 - self.intercept :]
            better = np.intersect1d(regular, np.flatnonzero(refined.any(1)))
            solution[better], rss[better] = refined[better, :-1], refined[better, -1]
        if len(short := space.groups):
            # In the row space's basis the design has orthogonal columns.
            design, y = full[short, :, :-1], full[short, :, -1]
            directions = space.basis.mT / space.scale[..., None]
            rotated = design @ directions
            length = norm(rotated, axis=1)[:, None]
            length[length == 0] = np.inf
            directions, rotated = directions / length, rotated / length
            for _ in range(2):
                solution[short] += apply(
                    directions, apply(rotated.mT, y - apply(design, solution[short]))
                )
            rss[short] = norm(y - apply(design, solution[short])) ** 2
            spread[short], rank[short] = norm(directions), space.rank
        size = norm(full[..., -1]) + (norm(full[..., :-1], axis=1) * abs(solution)).sum(1)
        exact = (np.sqrt(rss) <= tolerance(count) * size / 8) | (self.n <= rank)
        return LeastSquares(solution, spread, np.where(exact, 0, rss), rank, space)

    def unidentified(self, unknown: Array, what: str, warn: bool = False) -> tuple[Flag, ...]:
        """The note for a mask of coefficients that the data cannot tell apart."""
        where = unknown.any(1) & (self.n > 0)
        lost = np.flatnonzero(unknown[where].any(0))
        message = (
            f"The {what} of {listing(self.names[j] for j in lost)} is not identified: columns are "
            "collinear, or outnumber the rows."
        )
        found = flag("rank_deficient", where, message, warn)
        return tuple(own._replace(coefficients=lost) for own in found)

    def mle(self) -> Estimate:
        if self.too_wide:
            message = (
                f"The MLE is not computed for a sparse X of over {MOST_DENSE_COLUMNS:,} columns."
            )
            return Estimate(np.full(self.shape, np.nan), flags=(Flag("too_large", message),))
        solution, spread, rss, rank, space = self.least_squares
        unknown = space.unknown(solution.shape)
        flags = self.no_data() + self.unidentified(unknown, "MLE")
        sd = np.sqrt(rss / np.maximum(self.n - rank, 0))[:, None] if self.sd is None else self.sd
        value, se = np.where(unknown, np.nan, solution), np.where(unknown, np.nan, sd * spread)
        if self.sd is None:
            variance = (rss / self.n)[:, None]
            value, solution = np.hstack([value, variance]), np.hstack([solution, variance])
            se = np.hstack([se, variance * np.sqrt(2 / self.n)[:, None]])
            message = "The model fits y exactly, so the noise variance's MLE is zero."
            flags += flag("exact_fit", variance[:, 0] == 0, message)
        return Estimate(value, se, flags, solution=solution, spaces=(space,))


class KnownNoise(Linear):
    """Coefficients alone."""


class UnknownNoise(Linear):
    """Coefficients and the noise variance."""
