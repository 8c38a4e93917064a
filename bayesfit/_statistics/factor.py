"""The means and a square root of the centred scatter of several variables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesfit._numeric import EPS, FloatArray, IntArray, apply, triangle
from bayesfit._statistics.base import FAR_ORIGIN, Matrix, Statistics, are_close, ratio, take
from bayesfit._statistics.refine import refined_solution, two_sum
from bayesfit._statistics.stacks import StackReader, stacks


@dataclass(frozen=True, eq=False)
class TriangularFactor(Statistics):
    """The sufficient statistic of the columns [X y], for linear and multivariate Gaussian models.

    It keeps a square root R of the centred cross-products, as the QR decomposition of the centred
    rows would give. Solving with R loses half as many digits as solving with R'R.
    """

    n: FloatArray
    origin: FloatArray
    """By group and column, a number close to the mean."""
    offset: FloatArray
    """The mean minus `origin`. With two floats, a merge far from zero keeps its digits."""
    root: FloatArray
    """For each group a matrix R, such that R'R is the scatter about the mean.

    It is triangular, or with no more rows than columns may be the centred rows themselves.
    """
    solution: FloatArray
    """The least-squares (intercept, slopes, RSS) where the rows refined it, and otherwise zeros."""

    @classmethod
    def of(
        cls,
        X: Matrix,
        y: FloatArray,
        weights: FloatArray | None,
        codes: IntArray | None,
        n: FloatArray,
        intercept: bool | None = None,
    ) -> Self:
        """Reduce rows, which `codes` assigns to groups of total weight `n`.

        For a regression, `intercept` says whether it has one. An ill-conditioned fit is then
        refined, which can be done only now, while the rows are at hand.
        """
        groups = len(n)
        width = X.shape[1] + 1
        all_stacks = list(stacks(len(y), width, codes, groups))
        height = min(width, max((stack.height for stack in all_stacks), default=0))
        origin = np.zeros((groups, width))
        offset = np.zeros((groups, width))
        root = np.zeros((groups, height, width))
        solution = np.zeros((groups, width + 1))
        for stack in all_stacks:
            members = stack.groups
            reader = StackReader(X, y, weights, stack.rows)
            if stack.height <= width:  # a triangle would be no smaller than the rows
                origin[members], offset[members], centred = reader.centred_rows()
                if centred.shape == root.shape:
                    root = centred  # which saves a copy of a wide X
                else:
                    root[members, : stack.height] = centred
                continue
            origin[members] = reader.origin
            offset[members], root[members], is_ill_conditioned = reader.factor()
            if intercept is not None:
                part = cls(*(array[members] for array in (n, origin, offset, root, solution)))
                solution[members] = refined_solution(
                    part.uncentred(intercept), is_ill_conditioned, reader.raw_blocks, intercept
                )
        # So far the origin is a value from the data, which a saved statistic should not give away.
        mean, remainder = two_sum(origin, offset)
        return cls(n, mean, remainder, root, solution)

    @property
    def mean(self) -> FloatArray:
        return self.origin + self.offset

    def constants(self) -> FloatArray:
        """For each column of X, its value if it has only one, and otherwise NaN."""
        means = self.mean[self.n > 0, :-1]
        least = means.min(0, initial=np.inf)
        most = means.max(0, initial=-np.inf)
        varies_within_groups = self.root[..., :-1].any((0, 1))
        return np.where((least == most) & ~varies_within_groups, least, np.nan)

    def uncentred(self, with_ones: bool) -> FloatArray:
        """A square root of the raw cross-products of [1 X y], or of [X y].

        They are the scatter plus n mean mean', so the root gains the row sqrt(n) [1 mean].
        """
        groups, height, width = self.root.shape
        root_n = np.sqrt(self.n)
        full = np.zeros((groups, height + 1, width + 1))
        full[:, 0, 0] = root_n
        full[:, 0, 1:] = root_n[:, None] * self.mean
        full[:, 1:, 1:] = self.root
        return full if with_ones else full[:, :, 1:]

    def less(self, slopes: FloatArray) -> Self:
        """The statistic of [X, y - X @ slopes]."""
        if not np.any(slopes):
            return self
        origin = self.origin.copy()
        offset = self.offset.copy()
        root = self.root.copy()
        origin[:, -1] -= (origin[:, :-1] * slopes).sum(-1)
        offset[:, -1] -= (offset[:, :-1] * slopes).sum(-1)
        root[..., -1] -= apply(root[..., :-1], slopes)
        return self._with_columns(origin, offset, root)

    def merge(self, other: Self) -> Self:
        """Stack the two roots and a row for the scatter between the parts, and triangulate.

        That scatter is n₁ n₂ / n d d', for the difference d of the means.
        """
        n = self.n + other.n
        origin = np.where((self.n >= other.n)[:, None], self.origin, other.origin)
        own_offset = (self.origin - origin) + self.offset
        other_offset = (other.origin - origin) + other.offset
        other_share = ratio(other.n, n)[:, None]
        offset = own_offset * (1 - other_share) + other_offset * other_share

        between = np.sqrt(self.n[:, None] * other_share) * (other_offset - own_offset)
        root = _compact(np.concatenate([self.root, other.root, between[:, None]], axis=1))

        # A refined solution still holds only for a group to which the other part adds nothing.
        own_solution = np.where(other_share == 0, self.solution, 0)
        other_solution = np.where(self.n[:, None] == 0, other.solution, 0)
        return type(self)(n, origin, offset, root, own_solution + other_solution)

    def reclass(self, index: IntArray) -> Self:
        """The columns of [X y] at `index`, all of which are responses in a multivariate model."""
        return self._with_columns(
            take(self.origin, index, -1), take(self.offset, index, -1), take(self.root, index, -1)
        )

    def refeature(self, index: IntArray) -> Self:
        y_column = self.origin.shape[1] - 1
        return self.reclass(np.append(index, y_column))

    def recoded(self, matrix: Matrix) -> Self:
        def recode(array: FloatArray) -> FloatArray:
            rows = array.reshape(-1, array.shape[-1])  # a sparse product takes only two axes
            new_rows = np.column_stack([rows[:, :-1] @ matrix, rows[:, -1]])
            return new_rows.reshape(*array.shape[:-1], new_rows.shape[1])

        root = _compact(recode(self.root))
        return self._with_columns(recode(self.origin), recode(self.offset), root)

    def weighted(self, weight: float) -> Self:
        solution = self.solution.copy()
        solution[:, -1] *= weight  # the RSS
        return replace(self, n=weight * self.n, root=np.sqrt(weight) * self.root, solution=solution)

    def matches(self, other: Self) -> bool:
        """The roots of one scatter may differ, so it is the scatter that is compared."""
        sds = np.sqrt(ratio((self.root**2).sum(1), self.n[:, None]))
        errors = sds + FAR_ORIGIN * abs(self.mean)
        scale = self.n[:, None, None] * errors[:, :, None] * errors[:, None, :]
        scatter, other_scatter = (own.root.mT @ own.root for own in (self, other))
        of_products = self.n[:, None, None] * sds[:, :, None] * errors[:, None, :]
        return (
            are_close(self.n, other.n, self.n)
            and are_close(self.mean, other.mean, errors)
            and are_close(scatter, other_scatter, of_products + of_products.mT + EPS * scale)
        )

    def sizes(self) -> FloatArray:
        spread = abs(self.root[..., -1]).max(1, initial=0)
        return np.maximum(abs(self.mean[:, -1]), spread)

    def _with_columns(self, origin: FloatArray, offset: FloatArray, root: FloatArray) -> Self:
        """Other columns of the same rows, for which the refined solution no longer holds."""
        groups, width = origin.shape
        return type(self)(self.n, origin, offset, root, np.zeros((groups, width + 1)))


def _compact(root: FloatArray) -> FloatArray:
    """A root of the same scatter with no more rows than columns."""
    _, height, width = root.shape
    return triangle(root) if height > width else root
