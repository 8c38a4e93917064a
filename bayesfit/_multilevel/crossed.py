"""Integrating out the effects of all the factors but the largest, which has gone first.

Call their columns W. What the largest factor leaves of their cross-products is

    S = W'W - sum over its levels of C' (I - (I + N N')^-1) C,

where C is a level's rotated rows of W. Their u then has the precision I + Lambda' S Lambda, which
is factorised as a dense matrix. Effects that share no row and no level of the largest factor are
independent, so that matrix falls into *clusters*. With nested factors each outer level is one.

The clusters are padded to one size. An effect's position among them all is its *slot*.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from bayesfit._errors import ModelError
from bayesfit._multilevel import small
from bayesfit._multilevel.factors import Factors
from bayesfit._multilevel.triangles import Triangles, by_node
from bayesfit._numeric import BoolArray, FloatArray, IntArray, totals
from bayesfit._statistics.base import Matrix

MOST_CROSSED = 6000
"""The effects in one dense matrix. Each of some hundred factorisations then takes about 2 s."""
DENSE_SHARE = 0.05
"""If more of C is filled, a dense product is quicker than a sum over its pairs of entries."""


class Pattern(NamedTuple):
    """The entries of C: each pair of a level and a slot that share a row, in order."""

    levels: IntArray
    slots: IntArray
    starts: IntArray
    """Of each level's entries, and the end of the last."""
    of_rows: IntArray
    """The entry to which each of W's adds, as (terms, rows)."""


@dataclass(frozen=True, eq=False)
class Crossing:
    """Where the other factors' effects stand. It does not depend on the rows' weights."""

    factors: Factors
    effects: IntArray
    """Their positions among all the effects."""
    slots: IntArray
    shape: tuple[int, int]
    """How many clusters there are, and their size."""
    row_slots: IntArray
    """The columns in which each row of W has entries, as (the other factors' terms, rows)."""
    row_values: FloatArray
    """Those entries."""

    @classmethod
    def of(cls, factors: Factors) -> "Crossing | None":
        if len(factors) == 1:
            return None
        effects = np.delete(np.arange(factors.n_effects), factors.places[factors.largest])
        clusters = _clusters(factors)
        sizes = np.bincount(clusters)
        if len(sizes) * sizes.max() ** 2 >= len(effects) ** 2:  # padding would cost more
            clusters = np.zeros_like(clusters)
            sizes = np.bincount(clusters)
        size = int(sizes.max())
        if len(sizes) * size**2 > MOST_CROSSED**2:
            raise ModelError(
                f"Beside those of {factors[factors.largest].name!r}, {size:,} effects are crossed "
                f"with each other. The limit is {MOST_CROSSED:,}, or fewer if there are several "
                "such sets. Merge rare levels, or leave out a term."
            )
        order = np.argsort(clusters, kind="stable")
        ranks = np.empty(len(effects), np.intp)
        ranks[order] = np.arange(len(effects)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        slots = clusters * size + ranks
        others = [j for j in range(len(factors)) if j != factors.largest]
        row_effects = np.vstack([factors.row_effects(j) for j in others])
        row_slots = slots[np.searchsorted(effects, row_effects)]
        row_values = np.ascontiguousarray(np.vstack([factors[j].Z.T for j in others]))
        return cls(factors, effects, slots, (len(sizes), size), row_slots, row_values)

    @cached_property
    def row_ranks(self) -> IntArray:
        """The positions of the `row_slots` within their cluster."""
        return self.row_slots % self.shape[1]

    @cached_property
    def transposed_W(self) -> Matrix:
        n_terms, n_rows = self.row_slots.shape
        parts = self.row_values.T.ravel(), self.row_slots.T.ravel(), np.arange(n_rows + 1) * n_terms
        return scipy.sparse.csc_array(parts, shape=(self.n_slots, n_rows))

    @cached_property
    def pattern(self) -> Pattern:
        main = self.factors[self.factors.largest]
        cells = main.codes.astype(np.intp) * self.n_slots + self.row_slots
        distinct, of_rows = np.unique(cells, return_inverse=True)
        levels, slots = np.divmod(distinct, self.n_slots)
        starts = np.searchsorted(levels, np.arange(len(main.levels) + 1))
        return Pattern(levels, slots, starts, of_rows.reshape(cells.shape))

    def by_level(self, values: FloatArray) -> Matrix:
        """The sums over each level's rows, of a matrix that has its entries where W does."""
        pattern = self.pattern
        sums = totals(pattern.of_rows.ravel(), values.ravel())
        shape = len(pattern.starts) - 1, self.n_slots
        return scipy.sparse.csr_array((sums, pattern.slots, pattern.starts), shape)

    @property
    def n_slots(self) -> int:
        return self.shape[0] * self.shape[1]

    def to_slots(self, effects: FloatArray) -> FloatArray:
        """From rows of all the effects to the shape (rows, clusters, size, 1)."""
        padded = np.zeros((len(effects), self.n_slots))
        padded[:, self.slots] = effects[:, self.effects]
        return padded.reshape(-1, *self.shape, 1)

    def put(self, effects: FloatArray, by_slot: FloatArray) -> None:
        """The reverse, into `effects`."""
        effects[:, self.effects] = by_slot.reshape(len(by_slot), -1)[:, self.slots]

    def diagonals(self, lambdas: Sequence[FloatArray]) -> dict[int, FloatArray]:
        """The block diagonal Lambda of the slots: by offset k, its entries [slot, slot + k]."""
        others = [j for j in range(len(self.factors)) if j != self.factors.largest]
        widest = max(len(self.factors[j].terms) for j in others)
        found = {}
        for offset in range(1 - widest, widest):
            entries = np.zeros((len(lambdas[0]), self.factors.n_effects))
            for j in others:
                n_levels, count = self.factors[j].shape
                own = np.zeros((len(entries), count))
                rows = np.arange(max(0, -offset), min(count, count - offset))
                own[:, rows] = lambdas[j][:, rows, rows + offset]
                entries[:, self.factors.places[j]] = np.tile(own, n_levels)
            found[offset] = self.to_slots(entries)
        return found


def _clusters(factors: Factors) -> IntArray:
    """For each of the other factors' effects, its connected set of levels, numbered from 0."""
    starts = np.cumsum([0, *(len(factor.levels) for factor in factors)])
    own = starts[factors.largest] + factors[factors.largest].codes
    others = [j for j in range(len(factors)) if j != factors.largest]
    theirs = np.concatenate([starts[j] + factors[j].codes for j in others])
    links = np.ones(len(theirs), bool), (np.tile(own, len(others)), theirs)
    graph = scipy.sparse.csr_array(links, shape=(starts[-1], starts[-1]))
    _, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
    by_effect = [np.repeat(labels[starts[j] : starts[j + 1]], factors[j].shape[1]) for j in others]
    return np.unique(np.concatenate(by_effect), return_inverse=True)[1]


def _in_slots(matrix: Matrix, slots: IntArray, n_slots: int) -> Matrix:
    parts = matrix.data, slots[matrix.indices], matrix.indptr
    return scipy.sparse.csr_array(parts, shape=(matrix.shape[0], n_slots))


def _times(diagonals: dict[int, FloatArray], array: FloatArray) -> FloatArray:
    """Lambda times an array whose last axis but one has a cluster's slots."""
    product = diagonals[0] * array
    for offset, entries in diagonals.items():
        if offset:
            product += entries * np.roll(array, -offset, axis=-2)
    return product


def _transposed_times(diagonals: dict[int, FloatArray], array: FloatArray) -> FloatArray:
    product = diagonals[0] * array
    for offset, entries in diagonals.items():
        if offset:
            product += np.roll(entries * array, offset, axis=-2)
    return product


@dataclass(frozen=True, eq=False)
class Crossed:
    """All that the step needs of W."""

    crossing: Crossing
    squares: FloatArray
    """W'W, by cluster."""
    within: FloatArray
    """W' times what the largest factor leaves of [X y], of shape (slots, columns)."""
    C: Sequence[Matrix]
    """For each rotated row of a level, a sparse matrix of levels by slots. All have one pattern."""

    @classmethod
    def of(
        cls, crossing: Crossing, Q: FloatArray, residuals: FloatArray, scale: FloatArray
    ) -> "Crossed":
        """Q is the rotation, and `scale` the root of each row's weight."""
        values = crossing.row_values * scale
        C = [crossing.by_level(values * own) for own in Q]

        n_clusters, size = crossing.shape
        squares = np.zeros(crossing.n_slots * size)
        for slots, left in zip(crossing.row_slots, values):
            for ranks, right in zip(crossing.row_ranks, values):
                np.add.at(squares, slots * size + ranks, left * right)
        within = crossing.transposed_W @ (residuals * scale).T
        return cls(crossing, squares.reshape(n_clusters, size, size), within, C)

    @property
    def cells(self) -> int:
        dense = len(self.C) * int(np.prod(self.C[0].shape)) if self._is_dense else 0
        return 3 * self.squares.size + 2 * dense

    @cached_property
    def operators(self) -> list[tuple[Matrix, Matrix]]:
        """Each C and its transpose, in the form that multiplies quickest."""
        return [(own, own.T) for own in (self._dense if self._is_dense else self.C)]

    @cached_property
    def _is_dense(self) -> bool:
        n_levels, n_slots = self.C[0].shape
        return self.crossing.shape[0] == 1 and self.C[0].nnz > DENSE_SHARE * n_levels * n_slots

    @cached_property
    def _dense(self) -> FloatArray:
        return np.array([own.toarray() for own in self.C])

    @cached_property
    def _pairs(self) -> list[list[Matrix]]:
        """For each i and j, the map from a weight for each level to its sum of C_i' C_j."""
        pattern = self.C[0]
        size = self.crossing.shape[1]
        counts = np.diff(pattern.indptr).astype(np.intp)
        partners = np.repeat(counts, counts)  # for each entry, those of the same level
        first = np.repeat(np.arange(pattern.nnz), partners)
        starts = np.repeat(pattern.indptr[:-1], counts) - (np.cumsum(partners) - partners)
        second = np.arange(len(first)) + starts[first]
        slots = pattern.indices.astype(np.intp)
        cells = (slots * size)[first] + (slots % size)[second]
        ends = np.append(0, np.cumsum(counts**2))
        shape = self.squares.size, len(counts)

        def product(left: Matrix, right: Matrix) -> Matrix:
            entries = left.data[first] * right.data[second]
            return scipy.sparse.csc_array((entries, cells, ends), shape)

        return [[product(left, right) for right in self.C] for left in self.C]

    def _weighted_squares(self, weights: FloatArray) -> FloatArray:
        """The sum over the levels of C' weights C, as (nodes, clusters, size, size)."""
        n_nodes = weights.shape[2]
        if self._is_dense:
            weighted = np.einsum("ijkg,jgs->kigs", weights, self._dense)
            size = self.crossing.n_slots
            total = self._dense.reshape(-1, size).T @ weighted.reshape(n_nodes, -1, size)
            return total[:, None]
        terms = (
            pair @ weight.T
            for pairs, row in zip(self._pairs, weights)
            for pair, weight in zip(pairs, row)
        )
        return sum(terms, next(terms)).T.reshape(n_nodes, *self.squares.shape)

    def at(
        self, lambdas: Sequence[FloatArray], marginal_factor: FloatArray, whitened: FloatArray
    ) -> "Eliminated":
        """From the largest factor's Cholesky factors of I + N N', and its B in their units."""
        identity = small.identity(len(self.C), 2)
        inverse = small.solve_transposed(marginal_factor, small.solve(marginal_factor, identity))
        S = self._weighted_squares(inverse - identity)
        S += self.squares
        diagonals = self.crossing.diagonals(lambdas)
        precision = _transposed_times(diagonals, _transposed_times(diagonals, S).mT)
        np.einsum("...ii->...i", precision)[...] += 1
        factor = Triangles.of(precision)

        _, n_columns, n_nodes, n_levels = whitened.shape
        weighted = small.solve_transposed(marginal_factor, whitened)
        between = sum(
            C @ own.reshape(-1, n_levels).T for (_, C), own in zip(self.operators, weighted)
        )
        between = np.moveaxis(np.reshape(between, (-1, n_columns, n_nodes)), -1, 0)
        products = (self.within + between).reshape(n_nodes, *self.crossing.shape, n_columns)
        scores = factor.solve(_transposed_times(diagonals, products))
        return Eliminated(self, diagonals, factor, scores)


@dataclass(frozen=True, eq=False)
class Eliminated:
    """The other factors' step at some nodes."""

    crossed: Crossed
    diagonals: dict[int, FloatArray]
    factor: Triangles
    """L, where L L' is the precision of their u given the coefficients."""
    scores: FloatArray
    """Their u has the mean L'^-1 scores d."""

    def taking(self, other: "Eliminated", is_taken: BoolArray) -> "Eliminated":
        """With the other's step at the marked nodes."""
        diagonals = {
            offset: by_node(is_taken, other.diagonals[offset], entries)
            for offset, entries in self.diagonals.items()
        }
        factor = self.factor.taking(other.factor, is_taken)
        scores = by_node(is_taken, other.scores, self.scores)
        return Eliminated(self.crossed, diagonals, factor, scores)

    @property
    def log_determinant(self) -> FloatArray:
        return 2 * self.factor.log_determinant.sum(-1)

    @property
    def explained(self) -> FloatArray:
        """What they take from the cross-products of [X y]."""
        scores = self._flat_scores
        return scores.mT @ scores

    @property
    def _flat_scores(self) -> FloatArray:
        return self.scores.reshape(len(self.scores), -1, self.scores.shape[-1])

    def fill(self, u: FloatArray, d: FloatArray, noise: FloatArray | None) -> FloatArray:
        """Write their part of u, and give what it adds to the largest factor's rotated rows."""
        crossing = self.crossed.crossing
        whitened = self.scores @ d[:, None, :, None]
        if noise is not None:
            whitened += crossing.to_slots(noise)
        own = self.factor.solve_transposed(whitened)
        crossing.put(u, own)
        b = _times(self.diagonals, own).reshape(len(d), -1)
        return np.array([(C @ b.T).T for C, _ in self.crossed.operators])

    def pull_back(
        self, of_noise: FloatArray, of_u: FloatArray, of_residuals: FloatArray
    ) -> FloatArray:
        """The transpose of `fill`: write their part of `of_noise`, and give the gradient in d."""
        crossing = self.crossed.crossing
        of_b = -sum(C @ own.T for (_, C), own in zip(self.crossed.operators, of_residuals))
        by_slot = np.transpose(of_b).reshape(-1, *crossing.shape, 1)
        own = crossing.to_slots(of_u) + _transposed_times(self.diagonals, by_slot)
        of_whitened = self.factor.solve(own)
        crossing.put(of_noise, of_whitened)
        return (of_whitened.reshape(len(of_u), 1, -1) @ self._flat_scores)[:, 0]

    @property
    def _covariance_roots(self) -> FloatArray:
        """R, where R'R is the covariance of their b, by node and cluster."""
        identity = np.eye(self.crossed.crossing.shape[1])
        return self.factor.solve(_transposed_times(self.diagonals, identity))

    def row_variances(self, pulls: FloatArray) -> FloatArray:
        """The `variances` of the model's own rows, at a single node.

        With M for the covariance, a row adds (w - C' pulls)' M (w - C' pulls). Multiplied out, that
        needs C M once for each level, and then only a few numbers for each row.
        """
        crossed, crossing = self.crossed, self.crossed.crossing
        main = crossing.factors[crossing.factors.largest]
        size = crossing.shape[1]
        (root,) = self._covariance_roots
        M = (root.mT @ root).reshape(-1, size)

        def times_rows(matrix: FloatArray, index: IntArray) -> FloatArray:
            """Each row of W times the row of the matrix that it has in the index."""
            return (matrix.take(index * size + crossing.row_ranks) * crossing.row_values).sum(0)

        terms = zip(crossing.row_slots, crossing.row_values)
        variances = np.sum([values * times_rows(M, slots) for slots, values in terms], axis=0)
        pattern = crossing.pattern
        for (C, _), pull in zip(crossed.operators, pulls):
            CM = C @ M
            variances -= 2 * pull * times_rows(CM, main.codes.astype(np.intp))
            at_entries = CM[pattern.levels, pattern.slots % size]
            for other, other_pull in zip(crossed.C, pulls):
                CMC = totals(pattern.levels, at_entries * other.data, len(main.levels))
                variances += pull * other_pull * CMC[main.codes]
        return np.asarray(variances)

    def variances(self, Z: Matrix, by_term: Sequence[Matrix], slopes: FloatArray) -> FloatArray:
        """What their uncertainty adds to the variances of Z b, as (nodes, rows of Z).

        `by_term` has the columns of Z for the largest factor. Its effects make up for part of any
        change in the others: they move by minus the `slopes` times the change in their rows.
        """
        crossing = self.crossed.crossing
        direct = _in_slots(Z[:, crossing.effects], crossing.slots, crossing.n_slots)
        found = []
        for node, root in enumerate(self._covariance_roots):
            net = direct
            for j, (C, _) in enumerate(self.crossed.operators):
                weighted = [_scaled(own, slopes[i, j, node]) for i, own in enumerate(by_term)]
                net = net - sum(weighted[1:], weighted[0]) @ C
            if scipy.sparse.issparse(net):
                found.append(_quadratic_forms(net.tocoo(), root.mT @ root))
            else:
                found.append(((net @ root[0].T) ** 2).sum(1))
        return np.array(found)


def _scaled(matrix: Matrix, by_column: FloatArray) -> Matrix:
    parts = matrix.data * by_column[matrix.indices], matrix.indices, matrix.indptr
    return scipy.sparse.csr_array(parts, matrix.shape)


def _quadratic_forms(rows: Matrix, blocks: FloatArray) -> FloatArray:
    """a' M a for each row a of a sparse matrix, where M is block diagonal."""
    n_blocks, size, _ = blocks.shape
    block, within = np.divmod(rows.col, size)
    # Each row is cut into a piece for each block that it touches.
    pieces, piece = np.unique(rows.row.astype(np.intp) * n_blocks + block, return_inverse=True)
    cut = scipy.sparse.csr_array((rows.data, (piece, rows.col)), (len(pieces), rows.shape[1]))
    products = cut @ blocks.reshape(-1, size)
    return totals(rows.row, rows.data * products[piece, within], rows.shape[0])
