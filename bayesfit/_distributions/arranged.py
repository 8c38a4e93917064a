"""The cells of one row, laid out as a table."""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Index, Joint, Question
from bayesfit._numeric import FloatArray, Floats, IntArray


@dataclass(frozen=True, eq=False)
class Arranged(Joint):
    """It answers about single cells. A cell may stand in many places, as a shared noise does."""

    inner: ArrayDistribution
    """Of shape (1, cells)."""
    cells: IntArray
    """For each place in the table, its column of `inner`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    def _ask_marginals(self, question: Question, *by_cell: Floats) -> FloatArray:
        if all(np.shape(x)[-2:] in ((), (1, 1)) for x in by_cell):
            return np.asarray(question(self.inner, *by_cell))[..., 0, self.cells]
        (x,) = map(self._for_every_cell, by_cell)
        if self.inner.shape[1] == 1:
            return question(self.inner, x[..., None, None])[..., 0, 0]
        in_a_row = x.reshape(*x.shape[:-2], 1, -1)
        return question(self.inner.columns(self.cells.ravel()), in_a_row).reshape(x.shape)

    def _with_cells(self, cells: IntArray) -> ArrayDistribution:
        used, places = np.unique(cells, return_inverse=True)
        return Arranged(self.inner.columns(used), places.reshape(cells.shape))

    def rows(self, index: Index) -> ArrayDistribution:
        return self._with_cells(self.cells[index])

    def columns(self, index: Index) -> ArrayDistribution:
        return self._with_cells(self.cells[:, index])

    def support(self) -> tuple[Floats, Floats]:
        least, most = (np.broadcast_to(end, self.inner.shape) for end in self.inner.support())
        return least[0, self.cells], most[0, self.cells]
