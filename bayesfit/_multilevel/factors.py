"""Grouping factors, and where their effects stand in the vector of all of them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from bayesfit._numeric import FloatArray, IntArray, totals
from bayesfit._statistics.base import Matrix


@dataclass(frozen=True, eq=False)
class Factor:
    """A grouping of the rows, in which each level has its own effect of each term."""

    name: str
    levels: pd.Index
    terms: tuple[Hashable, ...]
    codes: IntArray
    """Each row's level."""
    Z: FloatArray
    """Each row's terms, whitened, so that an sd of 1 in any of them is as large as the noise."""
    basis: FloatArray
    """Z is the user's columns times this. So the user's effects are this times those of Z."""
    sizes: FloatArray
    """The observations in each level."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.levels), len(self.terms)

    @cached_property
    def inverse_basis(self) -> FloatArray:
        return np.asarray(np.linalg.inv(self.basis))

    def totals(self, values: FloatArray) -> FloatArray:
        """Each level's sum of a value for each row."""
        return totals(self.codes, values, len(self.levels))


class Block(NamedTuple):
    """Terms of one factor whose effects are correlated. Other effects are independent of them."""

    factor: int
    terms: slice
    sds: IntArray
    """The positions of their sds among all the model's. Blocks may share an sd."""
    correlations: IntArray
    """Likewise, for the pairs (0, 1), (0, 2), ..., (1, 2), ..."""
    far_means: FloatArray | None = None
    """If its first term is an intercept: each term's mean if that is far from zero, or else 0."""


@dataclass(frozen=True, eq=False)
class Factors:
    """All of a model's. Their effects stand factor by factor, level by level and term by term."""

    members: Sequence[Factor]

    def __iter__(self) -> Iterator[Factor]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, position: int) -> Factor:
        return self.members[position]

    @cached_property
    def places(self) -> list[slice]:
        ends = np.cumsum([0, *(np.prod(factor.shape) for factor in self)]).tolist()
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def n_effects(self) -> int:
        return int(self.places[-1].stop)

    @cached_property
    def largest(self) -> int:
        """The position of the factor with the most effects."""
        return int(np.argmax([place.stop - place.start for place in self.places]))

    @cached_property
    def Z(self) -> Matrix:
        """The sparse matrix that takes all the effects to the rows."""
        return self.matrix([factor.codes for factor in self], [factor.Z for factor in self])

    @cached_property
    def transposed_Z(self) -> Matrix:
        return self.Z.T.tocsr()

    def row_effects(self, position: int) -> IntArray:
        """Where the effects stand that each row has of one factor, as (terms, rows)."""
        factor = self[position]
        count = len(factor.terms)
        return self.places[position].start + np.arange(count)[:, None] + factor.codes * count

    def matrix(self, codes: Sequence[IntArray], values: Sequence[FloatArray]) -> Matrix:
        """The same for other rows, given by factor. A row whose code is -1 gets no effect of it."""
        columns = [
            place.start + np.maximum(own, 0)[:, None] * len(factor.terms) + np.arange(Z.shape[1])
            for factor, place, own, Z in zip(self, self.places, codes, values)
        ]
        entries = np.hstack([Z * (own >= 0)[:, None] for own, Z in zip(codes, values)])
        n_rows, width = entries.shape
        parts = entries.ravel(), np.hstack(columns).ravel(), np.arange(n_rows + 1) * width
        return scipy.sparse.csr_array(parts, shape=(n_rows, self.n_effects))

    def scaled(self, lambdas: Sequence[FloatArray], u: FloatArray) -> FloatArray:
        """The effects b = Lambda u, with a row for each node."""
        parts = [
            (u[:, place].reshape(len(u), *factor.shape) @ own.mT).reshape(len(u), -1)
            for factor, place, own in zip(self, self.places, lambdas)
        ]
        return np.hstack(parts)


class Spread(NamedTuple):
    """All the parameters but the coefficients, at some nodes."""

    lambdas: Sequence[FloatArray]
    """For each factor, of shape (nodes, terms, terms), in the terms of its whitened Z."""
    auxiliary: FloatArray
    """The noise, or a family's other parameters, as they are reported."""
    sigma: FloatArray
    """The noise sd, or 1."""

    def at(self, nodes: slice | IntArray) -> "Spread":
        lambdas = [own[nodes] for own in self.lambdas]
        return Spread(lambdas, self.auxiliary[nodes], self.sigma[nodes])
