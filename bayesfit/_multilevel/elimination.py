"""The one step of every mixed model: integrating the effects out of a linear model.

With y = X c + Z Lambda u + noise, y has the covariance sigma^2 V for V = I + Z Lambda Lambda' Z'.
The likelihood needs log |V| and the cross-products [X y]' V^-1 [X y]. Neither V nor Z is formed.

Each level of the largest factor has its rows rotated, so that its own Z becomes a small triangle A
above rows of zeros, and its [X y] becomes B above rows that no effect touches. With N = A Lambda,

    log |V|            =  sum of log |I + N N'|,
    [X y]' V^-1 [X y]  =  the untouched rows' cross-products  +  sum of B' (I + N N')^-1 B.

Nothing is subtracted, so no digits are lost however large an sd is. `crossed` then integrates out
the effects of any other factors.

A vector d = (-c, 1) stands for the residuals [X y] d.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from bayesfit._multilevel import small
from bayesfit._multilevel.crossed import Crossed, Crossing, Eliminated
from bayesfit._multilevel.factors import Factor, Factors, Spread
from bayesfit._multilevel.triangles import by_node
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices
from bayesfit._statistics.base import Matrix

DEPENDENT = 1e-11
"""A level's column of Z depends on its earlier ones if they leave less than this share of it."""
CACHE_CELLS = 2**18
"""The numbers, 2 MB of them, that a batch of nodes may take."""
GATHERED_CELLS = 2**21
"""The numbers, 16 MB of them, in the cross-products of the nodes that are handled at once."""
WORTH_KEEPING = 100
"""A node's cross-products are remembered if it took this many times their size to find them."""


@dataclass(frozen=True, eq=False)
class Elimination:
    """All that the step needs of the rows."""

    factors: Factors
    A: FloatArray
    """Of shape (terms, terms, levels)."""
    B: FloatArray
    """Of shape (terms, columns, levels)."""
    within: FloatArray
    """The cross-products of the rows that the largest factor's effects do not touch."""
    crossed: Crossed | None

    @classmethod
    def of(
        cls,
        factors: Factors,
        crossing: Crossing | None,
        columns: FloatArray,
        weight: FloatArray | None = None,
    ) -> "Elimination":
        """From the `columns` [X y], whose rows have noise of variance sigma^2 / `weight`."""
        main = factors[factors.largest]
        scale = np.ones(len(columns)) if weight is None else np.sqrt(weight)
        rows = np.vstack([main.Z.T, columns.T]) * scale
        rows = np.ascontiguousarray(rows)
        count = len(main.terms)
        upper = _orthogonalise(main, rows)
        Q, residuals = rows[:count], rows[count:]
        crossed = None if crossing is None else Crossed.of(crossing, Q, residuals, scale)
        return cls(factors, upper[:, :count], upper[:, count:], residuals @ residuals.T, crossed)

    @property
    def cells(self) -> int:
        """About how many numbers one node needs room for."""
        terms, columns, levels = self.B.shape
        own = levels * terms * (columns + 2 * terms) + columns**2
        return own + (0 if self.crossed is None else self.crossed.cells)

    @property
    def work(self) -> float:
        """About how many arithmetic operations one node takes."""
        n_clusters, size = (0, 0) if self.crossed is None else self.crossed.crossing.shape
        return 20.0 * self.cells + n_clusters * size**3 / 30  # LAPACK does ten in the time of one

    def distinct(self, lambdas: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray, IntArray]:
        """log |V| and the cross-products at each distinct node, and which of them each node is.

        Nodes often differ in the noise or the coefficients alone. Costly results are remembered.
        """
        keys = fingerprints(lambdas)
        distinct, first, which = np.unique(keys, return_index=True, return_inverse=True)
        width = self.B.shape[1]
        log_determinants = np.empty(len(distinct))
        cross_products = np.empty((len(distinct), width, width))
        is_new = np.ones(len(distinct), bool)
        is_costly = self.cells > max(CACHE_CELLS, WORTH_KEEPING * width**2)
        for j in range(len(distinct) if is_costly else 0):
            if distinct[j] in self._remembered:
                log_determinants[j], cross_products[j] = self._remembered[distinct[j]]
                is_new[j] = False

        new = np.flatnonzero(is_new)
        for part in self.batches(len(new)):
            nodes = new[part]
            found = self.at([own[first[nodes]] for own in lambdas])
            log_determinants[nodes] = found.log_determinant
            cross_products[nodes] = found.cross_products
        if is_costly:
            self._remembered.update(zip(distinct, zip(log_determinants, cross_products)))
        return log_determinants, cross_products, which

    def deviances(self, d: FloatArray, spread: Spread) -> tuple[FloatArray, FloatArray]:
        """log |V| + r' V^-1 r / sigma^2 for each node's residuals, and [X y]' V^-1 r / sigma^2."""
        log_determinants, cross_products, which = self.distinct(spread.lambdas)
        products = np.empty(d.shape)
        for part in slices(len(d), GATHERED_CELLS / d.shape[1] ** 2):
            products[part] = (cross_products[which[part]] @ d[part, :, None])[..., 0]
        products /= spread.sigma[:, None] ** 2
        return log_determinants[which] + (products * d).sum(1), products

    @cached_property
    def _remembered(self) -> dict[float, tuple[float, FloatArray]]:
        return {}

    def batches(self, n_nodes: int) -> Iterator[slice]:
        """Runs of as many nodes as fit in the processor's cache."""
        return slices(n_nodes, CACHE_CELLS / self.cells) if n_nodes else iter(())

    def at(self, lambdas: Sequence[FloatArray]) -> "Factorisation":
        """For each factor's Lambda, of shape (nodes, terms, terms)."""
        own = lambdas[self.factors.largest]
        n_nodes, count, _ = own.shape
        N = own.transpose(2, 0, 1).reshape(-1, count) @ self.A
        return Factorisation(self, lambdas, N.reshape(count, count, n_nodes, -1))


def fingerprints(lambdas: Sequence[FloatArray]) -> FloatArray:
    """A number for each node that only equal nodes share: a sum with irrational weights."""
    entries = np.hstack([own.reshape(len(own), -1) for own in lambdas])
    weights = np.sqrt(np.arange(entries.shape[1]) + np.pi)
    return np.asarray((np.cbrt(entries) * weights).sum(1))


def _orthogonalise(factor: Factor, columns: FloatArray) -> FloatArray:
    """The first rows of the QR decomposition of each level's [Z X y], by modified Gram-Schmidt.

    `columns` has a row for each column. Those of Z become Q, and the others their residuals.
    """
    n_levels, count = factor.shape
    upper = np.zeros((count, len(columns), n_levels))
    for i in range(count):
        length = np.sqrt(factor.totals(columns[i] ** 2))
        removed = np.sqrt((upper[:i, i] ** 2).sum(0))
        is_independent = length > DEPENDENT * removed
        upper[i, i] = length * is_independent
        columns[i] *= (is_independent / np.where(is_independent, length, 1))[factor.codes]
        for j in range(i + 1, len(columns)):
            upper[i, j] = factor.totals(columns[i] * columns[j])
            columns[j] -= columns[i] * upper[i, j][factor.codes]
    return upper


@dataclass(frozen=True, eq=False)
class Factorisation:
    """The step at some nodes. Arrays by level have the shape (terms, ..., nodes, levels)."""

    elimination: Elimination
    lambdas: Sequence[FloatArray]
    N: FloatArray
    known_others: Eliminated | None = None
    """The other factors' step, if it need not be taken again."""

    def taking(self, other: "Factorisation", is_taken: BoolArray) -> "Factorisation":
        """With the other's step at the marked nodes."""
        lambdas = [by_node(is_taken, new, old) for new, old in zip(other.lambdas, self.lambdas)]
        N = np.where(is_taken[:, None], other.N, self.N)
        if self._others is None or other._others is None:
            return Factorisation(self.elimination, lambdas, N)
        others = self._others.taking(other._others, is_taken)
        return Factorisation(self.elimination, lambdas, N, others)

    # The likelihood

    @cached_property
    def _marginal_factor(self) -> FloatArray:
        return small.factor_of_one_plus_square(self.N)

    @cached_property
    def _whitened(self) -> FloatArray:
        """B in units of its own covariance, of shape (terms, columns, nodes, levels)."""
        return small.solve(self._marginal_factor, self.elimination.B[:, :, None])

    @cached_property
    def _others(self) -> Eliminated | None:
        crossed = self.elimination.crossed
        if crossed is None or self.known_others is not None:
            return self.known_others
        return crossed.at(self.lambdas, self._marginal_factor, self._whitened)

    @cached_property
    def log_determinant(self) -> FloatArray:
        """log |V|."""
        own = 2 * small.log_determinant(self._marginal_factor).sum(-1)
        return own if self._others is None else own + self._others.log_determinant

    @cached_property
    def cross_products(self) -> FloatArray:
        """[X y]' V^-1 [X y]."""
        by_node = self._whitened.swapaxes(1, 2)
        own = self.elimination.within + (by_node @ by_node.mT).sum(0)
        return own if self._others is None else own - self._others.explained

    # The effects, given the coefficients

    @cached_property
    def _conditional_factor(self) -> FloatArray:
        """L, where L L' = I + N'N is the precision of a level's u, given all else."""
        return small.factor_of_one_plus_square(small.transposed(self.N))

    @cached_property
    def _gain(self) -> FloatArray:
        """L^-1 N'. A level's u has the mean L'^-1 times this, times its rotated residuals."""
        return small.solve(self._conditional_factor, small.transposed(self.N))

    def standard_effects(self, d: FloatArray, noise: FloatArray | None = None) -> FloatArray:
        """The mean of u for the residuals in each row of d. Standard normal `noise` makes a draw.

        That draw is for a noise sd of 1. If there is only one node, d may have many rows.
        """
        factors = self.elimination.factors
        place = factors.places[factors.largest]
        u = np.zeros((len(d), factors.n_effects))
        residuals = d @ self.elimination.B
        if self._others is not None:
            residuals = residuals - self._others.fill(u, d, noise)
        whitened = small.times(self._gain, residuals)
        if noise is not None:
            whitened += self._by_term(noise[:, place])
        u[:, place] = _by_effect(small.solve_transposed(self._conditional_factor, whitened))
        return u

    def pull_back(self, gradient: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A gradient in u, as those in the `d` and the `noise` of `standard_effects`."""
        factors = self.elimination.factors
        place = factors.places[factors.largest]
        of_whitened = small.solve(self._conditional_factor, self._by_term(gradient[:, place]))
        of_residuals = small.times(small.transposed(self._gain), of_whitened)
        of_d = (of_residuals @ self.elimination.B.mT).sum(0)
        of_noise = np.zeros(gradient.shape)
        of_noise[:, place] = _by_effect(of_whitened)
        if self._others is not None:
            of_d += self._others.pull_back(of_noise, gradient, of_residuals)
        return of_d, of_noise

    def _by_term(self, effects: FloatArray) -> FloatArray:
        return effects.reshape(len(effects), -1, len(self.N)).transpose(2, 0, 1)

    def effects(self, d: FloatArray, noise: FloatArray | None = None) -> FloatArray:
        """b = Lambda u."""
        return self.elimination.factors.scaled(self.lambdas, self.standard_effects(d, noise))

    def regressions(self, Z: Matrix) -> FloatArray:
        """The mean of Z b is this matrix times d. Its shape is (nodes, rows of Z, columns)."""
        n_nodes = self.N.shape[2]
        units = np.eye(self.elimination.B.shape[1])
        by_column = [Z @ self.effects(np.tile(unit, (n_nodes, 1))).T for unit in units]
        return np.array(by_column).T

    def variances(self, Z: Matrix) -> FloatArray:
        """Those of Z b given the coefficients, at a noise sd of 1, as (nodes, rows of Z)."""
        factors = self.elimination.factors
        place = factors.places[factors.largest]
        count = len(self.N)
        if self._others is not None:
            Z = scipy.sparse.csr_array(Z)
        by_term = [Z[:, place.start + i : place.stop : count] for i in range(count)]
        covariance, slopes = self._covariance_and_slopes()
        variances = sum(
            ((by_term[i] * by_term[j]) @ covariance[i, j].T).T
            for i in range(count)
            for j in range(count)
        )
        if self._others is not None:
            variances = variances + self._others.variances(Z, by_term, slopes)
        return np.asarray(variances)

    def row_variances(self) -> FloatArray:
        """The `variances` of the model's own rows, at a single node."""
        factors = self.elimination.factors
        main = factors[factors.largest]
        covariance, slopes = (
            own[:, :, 0].take(main.codes, axis=-1) for own in self._covariance_and_slopes()
        )
        Z = main.Z.T
        variances = (Z * small.times(covariance, Z)).sum(0)
        if self._others is not None:
            variances += self._others.row_variances(small.times(small.transposed(slopes), Z))
        return np.asarray(variances)

    def _covariance_and_slopes(self) -> tuple[FloatArray, FloatArray]:
        """A level's b has that covariance given all else, and those slopes in its rotated rows."""
        transposed_lambda = self.lambdas[self.elimination.factors.largest].T[..., None]
        root = small.solve(self._conditional_factor, transposed_lambda)
        covariance = np.einsum("ki...,kj...->ij...", root, root)
        return covariance, np.einsum("ki...,kj...->ij...", root, self._gain)


def _by_effect(by_term: FloatArray) -> FloatArray:
    return by_term.transpose(1, 2, 0).reshape(by_term.shape[1], -1)
