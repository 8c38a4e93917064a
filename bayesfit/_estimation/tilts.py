"""Whether E exp(t @ theta) is infinite, under a posterior whose log falls linearly far out.

Along a direction d of the coefficients, a row's predictor changes by x @ d. Its log likelihood then
falls at one rate if that is down, and at another if it is up. So does each coefficient's log prior.
The mean is infinite if the *tilt* t rises faster than all of those fall, along some direction. By
duality it is finite if t = X' pulls + the priors' pulls, with no pull greater than its rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices, totals
from bayesfit._progress import with_progress
from bayesfit._statistics.base import Matrix

TOLERANCE = 1e-6
"""A rise that exceeds the fall by a smaller share of the tilt is the round-off of a solver."""
LEAST_WEIGHT = 1e-9
"""Of a row that can pull only one way. It then pulls only where no other row can."""
RIDGE = 1e-13
"""Of the diagonal of X'WX, which lets collinear columns be solved for."""
CELLS = 2**21
"""Of rows by tilts, that are held at once: 16 MB."""
ROWS_AT_ONCE = 2000
"""In small searches that are made as one. The solver takes 2 ms to start, and slows with size."""


@dataclass(frozen=True, eq=False)
class Slopes:
    """Each pair of rates has a row for going down and a row for going up. A rate may be inf."""

    X: Matrix
    """Sparse, with columns of about unit size."""
    frequency: FloatArray
    of_rows: FloatArray
    """For one observation of each row."""
    of_priors: FloatArray

    @cached_property
    def _limits(self) -> FloatArray:
        return self.of_rows * self.frequency

    def is_infinite(self, tilts: Matrix) -> BoolArray:
        """For each row of a sparse matrix. Most are shown to be finite without a search."""
        down, up = self._limits
        slack = np.minimum(down, up)
        weights = np.where(np.isinf(slack), self.frequency, slack)
        weights = weights + LEAST_WEIGHT * (down + up > 0)
        is_open = np.ones(tilts.shape[0], bool)
        for part, pulls in self._least_pulls(tilts, weights):
            is_open[part] = ~((-down - TOLERANCE <= pulls) & (pulls <= up + TOLERANCE)).all(1)

        is_infinite = np.zeros(len(is_open), bool)
        margins = TOLERANCE * abs(tilts).sum(1)
        for some, own_levels in self._own_levels(tilts, np.flatnonzero(is_open)):
            is_open[some] = own_levels.gains() > margins[some]
            if is_open[some].any():
                is_infinite[some] = own_levels.gains_of_own_columns() > margins[some]

        for row in with_progress("rows", np.flatnonzero(is_open & ~is_infinite).tolist()):
            if not is_infinite[row]:
                direction, *falls = self.steepest(tilts[[row]].toarray()[0])
                is_infinite |= tilts @ direction > np.concatenate(falls).sum() + margins
        return is_infinite

    @cached_property
    def _by_column(self) -> Matrix:
        return self.X.tocsc()

    @cached_property
    def _counts(self) -> IntArray:
        """Of the rows that have each column."""
        return np.diff(self._by_column.indptr)

    def _own_levels(
        self, tilts: Matrix, wanted: IntArray
    ) -> Iterator[tuple[IntArray, "_OwnLevels"]]:
        """Some of the wanted tilts at a time, each with the rows that have its rarest column."""
        if not len(wanted):
            return
        rarity = (tilts[wanted] != 0).multiply(1 / (1 + self._counts))
        rarest = np.ravel(rarity.tocsr().argmax(axis=1))
        counts = self._counts[rarest]
        is_small = (counts > 0) & (counts < self.X.shape[0] / 2)
        batches = np.cumsum(counts * is_small) // ROWS_AT_ONCE
        for batch in with_progress("levels", np.unique(batches[is_small]).tolist()):
            is_in = is_small & (batches == batch)
            yield wanted[is_in], self._side_by_side(tilts[wanted[is_in]], rarest[is_in])

    def _side_by_side(self, tilts: Matrix, rarest: IntArray) -> "_OwnLevels":
        size = self.X.shape[1]
        rows = self._by_column[:, rarest].indices
        row_owners = np.repeat(np.arange(len(rarest)), self._counts[rarest])
        X, T = self.X[rows].tocoo(), tilts.tocoo()
        # Each tilt has its own copy of every column that it or its rows use.
        owners = np.append(row_owners[X.row], T.row).astype(np.intp)
        copies, places = np.unique(owners * size + np.append(X.col, T.col), return_inverse=True)
        column_owners, columns = np.divmod(copies, size)
        of_X, of_T = np.split(places, [X.nnz])
        blocks = scipy.sparse.csr_array((X.data, (X.row, of_X)), (len(rows), len(copies)))
        return _OwnLevels(
            Slopes(blocks, self.frequency[rows], self.of_rows[:, rows], self.of_priors[:, columns]),
            totals(of_T, T.data, len(copies)),
            column_owners,
            row_owners,
            is_shared=np.bincount(of_X, minlength=len(copies)) < self._counts[columns],
        )

    def _least_pulls(
        self, tilts: Matrix, weights: FloatArray
    ) -> Iterator[tuple[slice, FloatArray]]:
        """For some tilts at a time, W X (X'WX)^-1 t, or NaN if the rows do not span that tilt."""
        weighted = scipy.sparse.diags_array(weights) @ self.X
        gram = self.X.T @ weighted
        diagonal = gram.diagonal()
        ridge = scipy.sparse.diags_array(np.where(diagonal > 0, RIDGE * diagonal, 1))
        solve = scipy.sparse.linalg.splu((gram + ridge).tocsc()).solve
        for part in slices(tilts.shape[0], CELLS / max(self.X.shape)):
            own = tilts[part].toarray().T
            pulls = weighted @ solve(own)
            is_spanned = abs(self.X.T @ pulls - own).sum(0) <= TOLERANCE * abs(own).sum(0)
            yield part, np.where(is_spanned, pulls, np.nan).T

    def steepest(self, tilt: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The direction in the unit cube that gains most, and each prior's and each row's fall.

        The variables of the linear programme are the moves down and up of each coefficient, and
        then those of each row's predictor.
        """
        n_rows, size = self.X.shape
        rates = np.concatenate([*self.of_priors, *self._limits])
        is_barred = np.isinf(rates)
        rates = np.where(is_barred, 0, rates)
        rises = np.concatenate([-tilt, tilt, np.zeros(2 * n_rows)])
        most = np.where(is_barred, 0, np.repeat([1, np.inf], [2 * size, 2 * n_rows]))
        identity = scipy.sparse.eye_array(n_rows)
        solved = scipy.optimize.linprog(
            rates - rises,
            A_eq=scipy.sparse.hstack([-self.X, self.X, identity, -identity]),
            b_eq=np.zeros(n_rows),
            bounds=np.column_stack([np.zeros(len(most)), most]),
        )
        moves = solved.x if solved.success else np.zeros(len(most))
        of_priors, of_rows = np.split(rates * moves, [2 * size])
        direction = moves[size : 2 * size] - moves[:size]
        return direction, of_priors.reshape(2, -1).sum(0), of_rows.reshape(2, -1).sum(0)

    # Gaussian rows, whose variance v grows

    def gains_more_than(self, limit: float, tilts: Matrix) -> BoolArray:
        """Marks the tilts for which log E exp(t @ theta) grows faster than `limit` times v.

        With flat coefficients it grows as t' (X'X)^-1 t / 2, and with any prior by no more. A row
        counts only on a side where its rate is infinite, so a censored one has one side.
        """
        has_both_sides = np.isinf(self.of_rows).all(0)
        gains = np.empty(tilts.shape[0])
        for part, pulls in self._least_pulls(tilts, self.frequency * has_both_sides):
            gains[part] = (pulls**2 / self.frequency).sum(1) / 2
        is_exact = has_both_sides.all() and not self.of_priors.any()
        is_open = np.isnan(gains) | ((gains > limit) & (not is_exact))
        for row in with_progress("rows", np.flatnonzero(is_open).tolist()):
            gains[row] = self._gain(tilts[[row]].toarray()[0])
        return gains > limit

    def _gain(self, tilt: FloatArray) -> float:
        """The most of t @ d - the priors' fall - |X d|^2 / 2, over moves down and up."""
        is_barred = np.isinf(self.of_priors).ravel()
        rates = np.where(is_barred, 0, self.of_priors.ravel())
        resists_down, resists_up = np.isinf(self.of_rows)

        def loss(moves: FloatArray) -> tuple[float, FloatArray]:
            down, up = np.split(moves, 2)
            change = self.X @ (up - down)
            pulls = self.frequency * change * np.where(change < 0, resists_down, resists_up)
            slope = self.X.T @ pulls - tilt
            value = pulls @ change / 2 + rates @ moves - tilt @ (up - down)
            return value, np.concatenate([-slope, slope]) + rates

        bounds = scipy.optimize.Bounds(0, np.where(is_barred, 0, np.inf))
        start = np.zeros(len(rates))
        return -float(scipy.optimize.minimize(loss, start, jac=True, bounds=bounds).fun)


@dataclass(frozen=True, eq=False)
class _OwnLevels:
    """Many tilts, each with only the rows of its own level, as the blocks of one search."""

    blocks: Slopes
    tilt: FloatArray
    column_owners: IntArray
    """The tilt to whose block each column belongs."""
    row_owners: IntArray
    is_shared: BoolArray
    """Marks the columns that the rows of other levels have too."""

    def gains(self) -> FloatArray:
        """Each tilt's greatest rise less the fall. With all the rows it can be no greater."""
        direction, of_priors, of_rows = self.blocks.steepest(self.tilt)
        of_columns = self.tilt * direction - of_priors
        return totals(self.column_owners, of_columns) - totals(self.row_owners, of_rows)

    def gains_of_own_columns(self) -> FloatArray:
        """Those move no other level's rows, so with all the rows it can be no smaller."""
        held = np.where(self.is_shared, np.inf, self.blocks.of_priors)
        return replace(self, blocks=replace(self.blocks, of_priors=held)).gains()
