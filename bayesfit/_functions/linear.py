"""The likelihood function of a linear regression."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._errors import check_size, listing
from bayesfit._functions.base import LeastSquaresFunction, noise_mle
from bayesfit._functions.costs import NegativeLogLikelihood, Squares
from bayesfit._functions.rank import RowSpace, tolerance
from bayesfit._functions.results import Estimate, Flag, flag
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import BoolArray, FloatArray, IntArray, apply, norm, triangle
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.rows import Rows
from bayesfit.families._loss import LossFamily
from bayesfit.losses import Squared

MOST_DENSE_COLUMNS = 3000
"""A sparse X with more columns gets a MAP only: anything else would make it dense."""
DENSE_COPIES = 8
"""About how many square matrices of all the coefficients a closed form holds at once."""
PROJECTIONS = 2
"""Of y on a row space. The second takes up what round-off left of the first."""
EXACT_FIT = 1 / 8
"""Residuals below this share of the rank `tolerance` are round-off: a few machine epsilons."""


class LeastSquares(NamedTuple):
    """One best fit of each group."""

    solution: FloatArray
    unit_se: FloatArray
    """Each coefficient's standard error at a noise sd of 1."""
    rss: FloatArray
    rank: IntArray
    space: RowSpace
    """What is identified in the groups whose best fit is not unique."""


@dataclass(frozen=True, eq=False)
class Linear(LeastSquaresFunction):
    """y = design @ coefficients + Gaussian noise, where the design is [1 X] or X.

    The rows themselves are kept only for a sparse X, or for SGD.
    """

    statistics: TriangularFactor | Rows
    intercept: bool

    @property
    def closed_form_is_costly(self) -> bool:
        return self._keeps_rows

    @property
    def too_wide(self) -> bool:
        """Whether there are too many columns to reduce the rows to a dense `factor`."""
        return self._keeps_rows and len(self.coefficients) > MOST_DENSE_COLUMNS

    @property
    def _keeps_rows(self) -> bool:
        return isinstance(self.statistics, Rows)

    @property
    def _first_slope(self) -> int:
        return 1 if self.intercept else 0

    @cached_property
    def factor(self) -> TriangularFactor:
        """The sufficient statistic, which is worked out now if the rows were kept."""
        if isinstance(self.statistics, TriangularFactor):
            return self.statistics
        groups = len(self.n)
        count = len(self.coefficients)
        check_size(
            DENSE_COPIES * groups * count**2,
            f"A dense covariance of {count:,} coefficients, with its work space,",
            "Use fit.map or summary(posterior=False), or fewer columns.",
        )
        return self.statistics.factor(groups)

    def _cost(self, centred: bool) -> NegativeLogLikelihood:
        if isinstance(self.statistics, TriangularFactor):
            return Squares.of(self.statistics, self.intercept, centred)
        half_squares = LossFamily(Squared(), 0.5)
        n_slopes = len(self.coefficients) - self._first_slope
        return RowCost.of(self.statistics, half_squares, n_slopes, self.intercept, centred)

    def residual_df(self) -> FloatArray:
        if self.too_wide:
            return super().residual_df()
        return self.n - self.least_squares.rank

    def constants(self) -> FloatArray:
        return self.statistics.constants()

    def residuals(self, theta: FloatArray) -> FloatArray:
        """A square root of the cross-products of [design, y - design @ theta], for each group."""
        theta = np.broadcast_to(theta, (len(self.n), len(self.coefficients)))
        factor = self.factor.less(theta[:, self._first_slope :])
        if self.intercept and theta[:, 0].any():
            origin = factor.origin.copy()
            origin[:, -1] -= theta[:, 0]
            factor = replace(factor, origin=origin)
        return factor.uncentred(self.intercept)

    def row_space(self, columns: IntArray) -> RowSpace:
        """Which combinations of the coefficients at `columns` the data identifies."""
        root = self.factor.uncentred(self.intercept)
        return RowSpace.of(root[..., columns], columns)

    def row_space_at(self, z: FloatArray, columns: IntArray) -> RowSpace:
        return self.row_space(columns)

    @cached_property
    def least_squares(self) -> LeastSquares:
        """Ordinary least squares, for all the groups at once."""
        root = self.factor.uncentred(self.intercept)
        groups = len(root)
        count = len(self.coefficients)
        space = RowSpace.of(root[..., :-1], np.arange(count))
        deficient = space.groups
        regular = np.setdiff1d(np.arange(groups), deficient)

        solution = np.zeros((groups, count))
        unit_se = np.zeros((groups, count))
        rss = np.zeros(groups)
        rank = np.full(groups, count)
        if len(regular):
            solution[regular], unit_se[regular], rss[regular] = _solve_full_rank(root[regular])
            # An ill-conditioned group has a better solution, refined while its rows were at hand.
            refined = self.factor.solution if self.intercept else self.factor.solution[:, 1:]
            was_refined = np.intersect1d(regular, np.flatnonzero(refined.any(1)))
            solution[was_refined] = refined[was_refined, :-1]
            rss[was_refined] = refined[was_refined, -1]
        if len(deficient):
            solution[deficient], unit_se[deficient], rss[deficient] = _solve_in(space, root)
            rank[deficient] = space.rank

        is_exact = _is_round_off(rss, root, solution) | (self.n <= rank)
        return LeastSquares(solution, unit_se, np.where(is_exact, 0, rss), rank, space)

    def unidentified(self, unknown: BoolArray, what: str, warn: bool = False) -> tuple[Flag, ...]:
        """The note for a mask, by group, of coefficients that the data cannot tell apart."""
        affected = np.any(unknown, axis=1) & (self.n > 0)
        positions = np.flatnonzero(unknown[affected].any(0))
        names = listing(self.names[j] for j in positions)
        message = (
            f"The {what} of {names} is not identified: columns are collinear, or outnumber the "
            "rows."
        )
        flags = flag("rank_deficient", affected, message, warn)
        return tuple(own._replace(coefficients=positions) for own in flags)

    def mle(self) -> Estimate:
        """Least squares, with the classical standard errors."""
        if self.too_wide:
            message = (
                f"The MLE is not computed for a sparse X of over {MOST_DENSE_COLUMNS:,} columns."
            )
            return Estimate(np.full(self.shape, np.nan), flags=(Flag("too_large", message),))
        solution, unit_se, rss, _, space = self.least_squares
        unknown = space.unknown(solution.shape)
        se = unit_se * (self._unbiased_sd[:, None] if self.sd is None else self.sd)
        value = np.where(unknown, np.nan, solution)
        se = np.where(unknown, np.nan, se)
        flags = self.no_data() + self.unidentified(unknown, "MLE")

        if self.sd is None:
            noise, noise_se = noise_mle(rss / self.n, self.n, self.reports_sd)
            value = np.column_stack([value, noise])
            solution = np.column_stack([solution, noise])
            se = np.column_stack([se, noise_se])
            message = "The model fits y exactly, so the noise variance is zero."
            flags += flag("exact_fit", noise == 0, message)
        return Estimate(value, se, flags, solution=solution, spaces=(space,))

    def unit_steps(self) -> FloatArray:
        """By group, rows S for which S'S is the inverse of X'X, within what is identified."""
        root = self.factor.uncentred(self.intercept)
        space = self.least_squares.space
        count = len(self.coefficients)
        regular = np.setdiff1d(np.arange(len(root)), space.groups)
        steps = np.zeros((len(root), count, count))
        steps[regular] = np.linalg.inv(triangle(root[regular, :, :-1])).mT
        directions, _ = _orthonormal_in(space, root)
        steps[space.groups, : directions.shape[-1]] = directions.mT
        return steps

    def mle_steps(self, mle: Estimate) -> FloatArray:
        if self.too_wide:
            return np.full((len(self.n), 1, self.parameters.size), np.nan)
        if self.sd is not None:
            return self.sd * self.unit_steps()
        steps = np.pad(
            self._unbiased_sd[:, None, None] * self.unit_steps(), [(0, 0), (0, 1), (0, 1)]
        )
        steps[:, -1, -1] = np.asarray(mle.se)[:, -1]
        return steps

    @property
    def _unbiased_sd(self) -> FloatArray:
        return np.sqrt(self.least_squares.rss / np.maximum(self.residual_df(), 0))


class KnownNoise(Linear):
    """Its parameters are the coefficients alone."""


class UnknownNoise(Linear):
    """Its parameters are the coefficients and the noise's variance or sd."""


def _solve_full_rank(root: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The solution, its unit standard errors and the RSS, from a root of [design y].

    The QR decomposition of [design y] has the triangle [[R, c], [0, r]]. The solution is R^-1 c,
    its covariance at unit noise is R^-1 R^-T, and the RSS is r^2 (Golub, 1965).
    """
    augmented = triangle(root)
    upper = augmented[:, :-1, :-1]
    solution = np.asarray(np.linalg.solve(upper, augmented[:, :-1, -1:]))[..., 0]
    unit_se = norm(np.linalg.inv(upper))
    rss = augmented[:, -1, -1] ** 2
    return solution, unit_se, rss


def _solve_in(space: RowSpace, root: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The same for the groups of `space`, whose designs lack full rank.

    It takes the one solution that lies in the row space, as the pseudo-inverse would. The design
    maps that space's basis to orthogonal columns, so the fit is a projection on each in turn.
    """
    design = root[space.groups, :, :-1]
    y = root[space.groups, :, -1]
    directions, orthonormal = _orthonormal_in(space, root)
    solution = np.zeros(space.scale.shape)
    for _ in range(PROJECTIONS):
        residuals = y - apply(design, solution)
        solution += apply(directions, apply(orthonormal.mT, residuals))
    rss = norm(y - apply(design, solution)) ** 2
    return solution, norm(directions), rss


def _orthonormal_in(space: RowSpace, root: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Columns that span the row space, and the orthonormal ones to which the design maps them."""
    directions = space.basis.mT / space.scale[..., None]
    images = root[space.groups, :, :-1] @ directions
    lengths = norm(images, axis=1)[:, None]
    lengths[lengths == 0] = np.inf  # the basis is padded with zeros, which must stay zeros
    return directions / lengths, images / lengths


def _is_round_off(rss: FloatArray, root: FloatArray, solution: FloatArray) -> BoolArray:
    """Whether the residuals are no more than the rounding error of y - design @ solution."""
    size_of_y = norm(root[..., -1])
    size_of_terms = (norm(root[..., :-1], axis=1) * abs(solution)).sum(1)
    return np.sqrt(rss) <= EXACT_FIT * tolerance(solution.shape[1]) * (size_of_y + size_of_terms)
