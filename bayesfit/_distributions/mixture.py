"""Distributions put together from others: weighted mixtures, and tables built a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Protocol

import numpy as np
from scipy import special

from bayesfit._distributions.base import (
    GROUP_AXIS,
    ArrayDistribution,
    Generator,
    Index,
    Joint,
    Question,
)
from bayesfit._distributions.modes import N_LANDMARKS, SLIVER
from bayesfit._distributions.searches import TAIL_TOLERANCE, cdf_excess, search_quantile
from bayesfit._distributions.thinned import Thinned
from bayesfit._numeric import FloatArray, Floats, IntArray

COMPONENT_AXIS = -3

FEW_LEVELS = 4
"""Up to this many quantiles, such as an interval's two ends, are searched for one at a time."""
LEAST_CELLS_TO_THIN = 2**15
"""Components times cells. With fewer, a search is over before a guide for it could be made."""
GUIDE_TOLERANCE = 1e-7
"""Of the search in a thinned mixture, which is itself no nearer to the whole."""
LAST_EXCESS = 1e-5
"""As a share of the smaller tail. A Newton step from so near leaves about the square of this."""
TALLEST_COMPONENTS = 6
"""So many get a landmark of their own, since a spike may hold too little mass to get a draw."""


@dataclass(frozen=True, eq=False)
class Mixture(ArrayDistribution):
    """A weighted average of distributions of one family.

    `component` has the shape (components, groups, parameters), and the `weights` sum to 1.
    """

    component: ArrayDistribution
    weights: FloatArray

    tail_tolerance: ClassVar[float] = TAIL_TOLERANCE
    """Of the search for a quantile."""

    @property
    def discrete(self) -> bool:
        return self.component.discrete

    @property
    def shape(self) -> tuple[int, ...]:
        return self.component.shape[1:]

    def rows(self, index: Index) -> ArrayDistribution:
        shape = self.component.shape
        chosen = self.component.map(lambda field: np.broadcast_to(field, shape)[:, index])
        return Mixture(chosen, self.weights)

    def columns(self, index: Index) -> ArrayDistribution:
        return Mixture(self.component.select(np.s_[..., index]), self.weights)

    def support(self) -> tuple[Floats, Floats]:
        """The first component's support, which all of them share."""
        shape = self.component.shape
        least, most = self.component.support()
        return np.broadcast_to(least, shape)[0], np.broadcast_to(most, shape)[0]

    def _for_every_component(self, x: Floats) -> FloatArray:
        return self._for_every_cell(x)[..., None, :, :]

    def _average(self, values: FloatArray) -> FloatArray:
        return np.moveaxis(values, COMPONENT_AXIS, -1) @ self.weights

    def _log_average(self, logs: FloatArray) -> FloatArray:
        log_weights = np.log(self.weights)[:, None, None]
        return special.logsumexp(logs + log_weights, axis=COMPONENT_AXIS)

    def mean(self) -> FloatArray:
        return self._average(self.component.mean())

    def sd(self) -> FloatArray:
        """By the law of total variance."""
        mean = self.mean()
        within = self.component.sd() ** 2
        between = (self.component.mean() - mean) ** 2
        variance = self._average(within + between)
        is_endless = np.isinf(mean) | np.isinf(within).any(COMPONENT_AXIS)  # even without a mean
        return np.where(is_endless, np.inf, np.sqrt(variance))

    def mode(self) -> FloatArray:
        """The cells of a row share their component, so they depend on each other."""
        return self._mode_of_dependent_cells() if self.shape[1] > 1 else super().mode()

    def landmarks(self) -> FloatArray:
        """Its quantiles are dear, so draws from a fixed seed stand in for all but the outer two."""
        ends = self.quantile(np.array([SLIVER, 1 - SLIVER])[:, None, None])
        spikes = self._spikes()
        draws = self.sample(np.random.default_rng(0), N_LANDMARKS - len(ends) - len(spikes))
        inner = np.concatenate([draws, spikes])
        return np.concatenate([ends, np.fmin(np.fmax(inner, ends[0]), ends[1])])

    def _spikes(self) -> FloatArray:
        """The means of the components that stand tallest, and of the narrowest."""
        shape = self.component.shape
        means = np.broadcast_to(self.component.mean(), shape)
        sds = np.broadcast_to(self.component.sd(), shape)
        tallest = np.argsort(sds / self.weights[:, None, None], axis=0)[:TALLEST_COMPONENTS]
        narrowest = sds.argmin(axis=0, keepdims=True)
        return np.take_along_axis(means, np.concatenate([tallest, narrowest]), axis=0)

    def log_mgf(self, t: float) -> FloatArray:
        return self._log_average(self.component.log_mgf(t))

    def cdf(self, x: Floats) -> FloatArray:
        by_component = self.component.cdf(self._for_every_component(x))
        return np.minimum(self._average(by_component), 1)

    def sf(self, x: Floats) -> FloatArray:
        by_component = self.component.sf(self._for_every_component(x))
        return np.minimum(self._average(by_component), 1)

    def logpdf(self, x: Floats) -> FloatArray:
        return self._log_average(self.component.logpdf(self._for_every_component(x)))

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        by_component = self.component.joint_logpdf(self._for_every_component(x))
        log_weights = np.log(self.weights)[:, None]
        return special.logsumexp(by_component + log_weights, axis=-2)

    def quantile(self, q: Floats) -> FloatArray:
        levels = np.asarray(q)
        if levels.ndim == 3 and len(levels) <= FEW_LEVELS:
            return np.stack([self._quantile(level) for level in levels])
        return self._quantile(levels)

    @cached_property
    def _thinned(self) -> Thinned | None:
        if np.prod(self.component.shape) < LEAST_CELLS_TO_THIN:
            return None
        return Thinned.of(self.component, self.weights)

    def _quantile(self, q: FloatArray) -> FloatArray:
        """A few components find it roughly.

        For most counts that leaves no doubt. Otherwise one Newton step is usually enough.
        """
        thinned = self._thinned if q.ndim < 3 else None
        if thinned is None:
            return search_quantile(self, q, self.tail_tolerance)
        guess = search_quantile(thinned, q, GUIDE_TOLERANCE)
        if self.discrete:
            is_found = thinned.is_surely_quantile(guess, q)
        else:
            excess = cdf_excess(self, guess, q)
            guess = guess - excess / np.exp(thinned.logpdf(guess))
            is_found = (abs(excess) < LAST_EXCESS * np.minimum(q, 1 - q)) & np.isfinite(guess)
        rows = np.flatnonzero(~is_found.all(axis=1))
        if len(rows):
            tolerance = self.tail_tolerance
            guess[rows] = search_quantile(self.rows(rows), _share(q, rows), tolerance, guess[rows])
        return guess

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.coupled_sample(rng, size, chooser=rng)

    def coupled_sample(self, rng: Generator, size: int, chooser: Generator) -> FloatArray:
        """Pick a component for each draw, and then draw once from each one picked."""
        index = chooser.choice(len(self.weights), size, p=self.weights)
        shape = self.component.shape
        picked = self.component.map(lambda field: np.broadcast_to(field, shape)[index])
        return picked.sample(rng, 1)[0]


@dataclass(frozen=True, eq=False)
class Piecewise(Joint):
    """A table whose rows are built when they are asked about, so that memory stays bounded."""

    pieces: Sequence[IntArray]
    """The rows in each piece. Together the pieces hold every row once, in any order."""
    build: Callable[[IntArray], ArrayDistribution]
    """Gives the distribution of some rows of one piece."""

    @property
    def _first_row(self) -> ArrayDistribution:
        return self.build(self.pieces[0][:1])

    @property
    def discrete(self) -> bool:
        return self._first_row.discrete

    @property
    def shape(self) -> tuple[int, ...]:
        rows = sum(map(len, self.pieces))
        return rows, self._first_row.shape[1]

    def _assemble(self, by_piece: list[FloatArray], axis: int = GROUP_AXIS) -> FloatArray:
        """Join the pieces' results, and put their rows back in the table's order."""
        order = np.argsort(np.concatenate(self.pieces))
        return np.concatenate(by_piece, axis).take(order, axis)

    def _ask_marginals(self, question: Question, *by_cell: Floats) -> FloatArray:
        answers = []
        for rows in self.pieces:
            shares = [_share(x, rows) for x in by_cell]
            answers.append(question(self.build(rows), *shares))
        return self._assemble(answers)

    def mode(self) -> FloatArray:
        return self._assemble([self.build(rows).mode() for rows in self.pieces])

    def support(self) -> tuple[Floats, Floats]:
        return self._first_row.support()

    def rows(self, index: Index) -> ArrayDistribution:
        chosen = np.arange(sum(map(len, self.pieces)))[index]
        found = [np.flatnonzero(np.isin(chosen, piece)) for piece in self.pieces]
        pieces = [piece for piece in found if len(piece)]
        return Piecewise(pieces, lambda rows: self.build(chosen[rows]))

    def columns(self, index: Index) -> ArrayDistribution:
        return Piecewise(self.pieces, partial(_build_columns, self.build, index))

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        values = [self.build(rows).joint_logpdf(_share(x, rows)) for rows in self.pieces]
        return self._assemble(values, axis=-1)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        # A mixture's components are values of the model's parameters. Every piece picks them
        # from the same seed, so that all the rows of one draw share one value.
        seed = rng.integers(2**63)
        draws = [
            self.build(rows).coupled_sample(rng, size, chooser=np.random.default_rng(seed))
            for rows in self.pieces
        ]
        return self._assemble(draws)


class Moments(Protocol):
    """A table's means and sds."""

    def mean(self) -> FloatArray: ...

    def sd(self) -> FloatArray: ...


@dataclass(frozen=True, eq=False)
class _MomentsOfRows:
    whole: Moments
    index: Index

    def mean(self) -> FloatArray:
        return self.whole.mean()[self.index]

    def sd(self) -> FloatArray:
        return self.whole.sd()[self.index]


@dataclass(frozen=True, eq=False)
class WithMoments(Joint):
    """A table of one column whose mean and sd are known better than its own nodes give them."""

    inner: ArrayDistribution
    moments: Moments

    @property
    def marginals(self) -> ArrayDistribution:
        return self.inner

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    def rows(self, index: Index) -> ArrayDistribution:
        return WithMoments(self.inner.rows(index), _MomentsOfRows(self.moments, index))

    def columns(self, index: Index) -> ArrayDistribution:
        return self

    def mean(self) -> FloatArray:
        return self.moments.mean()

    def sd(self) -> FloatArray:
        return self.moments.sd()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        return self.inner.joint_logpdf(x)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.inner.sample(rng, size)


def _share(x: Floats, rows: IntArray) -> FloatArray:
    """The values for some rows of a table, or all of `x` if it does not vary by row."""
    x = np.asarray(x)
    if x.ndim > 1 and x.shape[GROUP_AXIS] > 1:
        return x[..., rows, :]
    return x


def _build_columns(
    build: Callable[[IntArray], ArrayDistribution], index: Index, rows: IntArray
) -> ArrayDistribution:
    return build(rows).columns(index)
