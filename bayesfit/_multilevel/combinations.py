"""Quantities that are linear in a mixed model's coefficients and effects.

A coefficient, a level's effect, a group's own mean and a new row's predictor are all of this kind.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import scipy

from bayesfit._errors import check_size
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.base import Matrix

Rows = IntArray | slice
ByRows = Callable[[Rows], FloatArray]
"""Gives the draws of some of the quantities, as columns."""


class Sample(NamedTuple):
    """Joint draws of a mixed model, as rows."""

    beta: FloatArray
    """With zero for a coefficient that is not identified, and left out."""
    others: FloatArray
    """The sds, correlations and auxiliary parameters."""
    effects: FloatArray
    spread: Spread

    def at(self, rows: Rows) -> "Sample":
        return Sample(self.beta[rows], self.others[rows], self.effects[rows], self.spread.at(rows))


class Unseen(Protocol):
    """A further part of each quantity, of mean zero, about which the data says nothing."""

    def variances(self, spread: Spread) -> FloatArray:
        """As (nodes, quantities)."""

    def draws(self, spread: Spread, rng: np.random.Generator) -> ByRows:
        """One at each node."""

    def rows(self, index: IntArray) -> "Unseen": ...


@dataclass(frozen=True, eq=False)
class Noise:
    """Independent normals, whose sds are multiples of the noise sd."""

    multiples: FloatArray

    def variances(self, spread: Spread) -> FloatArray:
        return np.outer(spread.sigma, self.multiples) ** 2

    def draws(self, spread: Spread, rng: np.random.Generator) -> ByRows:
        def of_rows(rows: Rows) -> FloatArray:
            sds = np.outer(spread.sigma, self.multiples[rows])
            return sds * rng.standard_normal(sds.shape)

        return of_rows

    def rows(self, index: IntArray) -> "Noise":
        return Noise(self.multiples[index])


@dataclass(frozen=True, eq=False)
class NewLevels:
    """The effects of levels that the fit has not seen. Rows of one such level share them."""

    factor: int
    codes: IntArray
    """Each quantity's number among the new levels."""
    Z: FloatArray
    """Its whitened terms, which are zero if its level is a known one."""

    def variances(self, spread: Spread) -> FloatArray:
        own = spread.sigma[:, None, None] * spread.lambdas[self.factor]
        products = (self.Z[:, :, None] * self.Z[:, None, :]).reshape(len(self.Z), -1)
        return (own @ own.mT).reshape(len(own), -1) @ products.T

    def draws(self, spread: Spread, rng: np.random.Generator) -> ByRows:
        own = spread.sigma[:, None, None] * spread.lambdas[self.factor]
        shape = len(own), int(self.codes.max()) + 1, self.Z.shape[1]
        what = f"Drawing the effects of {shape[1]:,} new groups"
        check_size(np.prod(shape, dtype=float), what, "Predict for fewer at a time.")
        effects = rng.standard_normal(shape) @ own.mT
        return lambda rows: (effects[:, self.codes[rows]] * self.Z[rows]).sum(-1)

    def rows(self, index: IntArray) -> "NewLevels":
        return NewLevels(self.factor, self.codes[index], self.Z[index])


@dataclass(frozen=True, eq=False)
class Combinations:
    """offset + X beta + Z b + any unseen parts. A NaN offset marks one that is not identified."""

    offset: FloatArray
    X: FloatArray
    Z: Matrix | None
    unseen: Sequence[Unseen] = ()

    @classmethod
    def of_coefficients(cls, function: Mixed) -> "Combinations":
        return cls(np.zeros(function.n_coefficients), np.eye(function.n_coefficients), None)

    @classmethod
    def of_effects(cls, function: Mixed, position: int) -> "Combinations":
        """Those of one factor, level by level, in the user's own columns."""
        factor = function.factors[position]
        n_levels, count = factor.shape
        start = function.factors.places[position].start
        columns = start + np.arange(n_levels * count).reshape(n_levels, 1, count)
        entries = np.broadcast_to(factor.basis, (n_levels, count, count))
        parts = (
            entries.ravel(),
            np.broadcast_to(columns, entries.shape).ravel(),
            count * np.arange(n_levels * count + 1),
        )
        Z = scipy.sparse.csr_array(parts, (n_levels * count, function.factors.n_effects))
        return cls(np.zeros(Z.shape[0]), np.zeros((Z.shape[0], function.n_coefficients)), Z)

    def __len__(self) -> int:
        return len(self.offset)

    def rows(self, index: IntArray) -> "Combinations":
        Z = None if self.Z is None else self.Z[index]
        unseen = [part.rows(index) for part in self.unseen]
        return Combinations(self.offset[index], self.X[index], Z, unseen)

    def plus(self, part: Unseen) -> "Combinations":
        return replace(self, unseen=(*self.unseen, part))

    def at(self, beta: FloatArray, effects: FloatArray, rows: Rows = slice(None)) -> FloatArray:
        """Without the unseen parts, for each row of `beta` and of `effects`."""
        values = self.offset[rows] + beta @ self.X[rows].T
        return values if self.Z is None else values + (self.Z[rows] @ effects.T).T

    def draws(self, sample: Sample, rng: np.random.Generator) -> ByRows:
        """Those that go with a sample of the model."""
        parts = [part.draws(sample.spread, rng) for part in self.unseen]
        effects = np.asfortranarray(sample.effects)  # which the sparse product would copy each time
        return lambda rows: sum((own(rows) for own in parts), self.at(sample.beta, effects, rows))
