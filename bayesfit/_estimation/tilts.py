"""Whether E exp(t @ theta) is infinite, under a posterior whose log falls linearly far out.

Along a direction d of the coefficients, a row's predictor changes by x @ d. Its log likelihood then
falls at one rate if that is down, and at another if it is up. So does each coefficient's log prior.
The mean is infinite if the *tilt* t rises faster than all of those fall, along some direction. By
duality it is finite if t = X' pulls + the priors' pulls, with no pull greater than its rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesfit._numeric import BoolArray, FloatArray, slices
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
        sizes = abs(tilts).sum(1)
        for row in with_progress("rows", np.flatnonzero(is_open).tolist()):
            tilt = tilts[[row]].toarray()[0]
            if not is_infinite[row] and not self._is_held_by_own_level(tilt):
                direction, fall = self._steepest(tilt)
                is_infinite |= tilts @ direction > fall + TOLERANCE * sizes
        return is_infinite

    @cached_property
    def _by_column(self) -> Matrix:
        return self.X.tocsc()

    def _is_held_by_own_level(self, tilt: FloatArray) -> bool:
        """Whether the rows that have its rarest column are enough. That search is far smaller."""
        used = np.flatnonzero(tilt)
        rarest = used[np.diff(self._by_column.indptr)[used].argmin()]
        rows = self._by_column[:, [rarest]].indices
        if not 0 < len(rows) < self.X.shape[0] / 2:
            return False
        X = self.X[rows]
        kept = np.union1d(used, X.indices)
        few = Slopes(
            X[:, kept], self.frequency[rows], self.of_rows[:, rows], self.of_priors[:, kept]
        )
        direction, fall = few._steepest(tilt[kept])
        return bool(tilt[kept] @ direction <= fall + TOLERANCE * abs(tilt).sum())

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

    def _steepest(self, tilt: FloatArray) -> tuple[FloatArray, float]:
        """The direction within the unit cube that gains most, and the fall along it.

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
        return moves[size : 2 * size] - moves[:size], float(rates @ moves)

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
