"""A few columns of X at a time, which is how a lasso uses it."""

import numpy as np

from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.base import Matrix


class Columns:
    """A sparse X is stored by row, so picking any of its columns takes a pass over them all.

    The last pick is therefore kept. A lasso's next slopes are zero outside it.
    """

    def __init__(self, X: Matrix) -> None:
        self._X = X
        self._last: tuple[IntArray, Matrix] | None = None

    def at(self, index: IntArray) -> Matrix:
        """`X[:, index]`, for distinct positions in ascending order."""
        if len(index) == self._X.shape[1]:
            return self._X
        if isinstance(self._X, np.ndarray):
            return self._X[:, index]
        if self._last is not None:
            kept, X = self._last
            if np.isin(index, kept).all():
                return X[:, np.searchsorted(kept, index)]
        picked = self._X[:, index]
        self._last = index, picked
        return picked

    def times(self, slopes: FloatArray) -> FloatArray:
        """`slopes @ X.T`, for slopes with a row for each point."""
        if self._last is not None:
            kept, X = self._last
            if np.count_nonzero(slopes[:, kept]) == np.count_nonzero(slopes):
                return np.asarray(slopes[:, kept] @ X.T)
        return np.asarray(slopes @ self._X.T)
