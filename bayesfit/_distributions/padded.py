"""A distribution of some of the parameters, among others that have none."""

from dataclasses import dataclass

import numpy as np

from bayesfit._distributions.base import ArrayDistribution, Generator, Index, Joint, Question
from bayesfit._distributions.symmetric import Normal
from bayesfit._numeric import FloatArray, Floats, IntArray


@dataclass(frozen=True, eq=False)
class Padded(Joint):
    """One group's parameters, of which only those at `positions` have a distribution.

    Results for the others are NaN, and their draws are their entries in `fill`.
    """

    inner: ArrayDistribution
    positions: IntArray
    fill: FloatArray
    """One value for every parameter. Those at `positions` are not used."""

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, len(self.fill)

    def _pad(self, values: FloatArray, fill: Floats) -> FloatArray:
        """The inner parameters' values at their positions, and `fill` elsewhere."""
        whole = np.full((*np.shape(values)[:-1], len(self.fill)), fill)
        whole[..., self.positions] = values
        return whole

    def _ask_marginals(self, question: Question, *by_cell: Floats) -> FloatArray:
        shares = [self._for_every_cell(x)[..., self.positions] for x in by_cell]
        return self._pad(question(self.inner, *shares), np.nan)

    def rows(self, index: Index) -> ArrayDistribution:
        return self

    def columns(self, index: Index) -> ArrayDistribution:
        inner_column = np.full(len(self.fill), -1)
        inner_column[self.positions] = np.arange(len(self.positions))
        chosen = inner_column[index]
        is_inner = chosen >= 0
        if not is_inner.any():
            return Normal(np.full((1, len(chosen)), np.nan), np.nan)
        inner = self.inner.columns(chosen[is_inner])
        if is_inner.all():
            return inner
        return Padded(inner, np.flatnonzero(is_inner), self.fill[index])

    def support(self) -> tuple[Floats, Floats]:
        return self.bounds

    def mode(self) -> FloatArray:
        return self._pad(self.inner.mode(), np.nan)

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        """NaN, since some of the parameters have no density."""
        return np.full(self._for_every_cell(x).shape[:-1], np.nan)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self._pad(self.inner.sample(rng, size), self.fill)

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        points, weights = self.inner.nodes()
        return self._pad(points, self.fill), weights
