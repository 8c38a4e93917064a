"""Step 6: the columns that the terms become.

A term's columns are all the products of one column from each of its factors. The question is which
of its categories to reduce to contrasts (see `coding`), so that the model spans every term and has
no redundant column. In short, a category is reduced if the rest of the term is in the model
already. The rule and the order of the columns are Patsy's, and formulaic follows them too.

Write g- for the contrasts of g. The full indicators of g span the same space as 1 and g- together.
So the term g:h spans four *margins* that do not overlap: 1, g-, h- and g-:h-. For each term:

1. List its margins.
2. Drop those that the intercept or an earlier term spans already.
3. Merge what is left into fewer *blocks*, where possible: g- and g-:h- make g-:h.

    Formula        New margins of g:h    Its blocks
    g + h + g:h    g-:h-                 g-:h-
    g + g:h        h-, g-:h-             g:h-
    0 + g:h        1, g-, h-, g-:h-      g:h
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from typing import TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from bayesfit._data.formula.coding import Coding, FactorValues, LazyColumn
from bayesfit._data.formula.grouping import INTERCEPT
from bayesfit._data.formula.syntax import Factor
from bayesfit._data.formula.terms import Term
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray

MAX_MARGINS = 100_000
"""The most margins with a category in them, over all terms. A term of k categories has 2^k - 1.

Sixteen categories in one term make 65,535, and ten that are crossed in every way make 58,025.
"""

Block: TypeAlias = dict[Factor, bool]
"""A product of factors, and for each whether it is reduced to its contrasts."""

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a design, in two forms. Neither has a column for the intercept.

    The *features* are the model's columns. The *cells* have every level of every term, and no
    baseline. They serve while the levels are not all known, as when data comes in chunks. Whichever
    level turns out to be the baseline, the features are a linear function of the cells.
    """

    terms: Sequence[Term]
    codings: Mapping[Factor, Coding]
    intercept: bool
    of_groups: Sequence["Layout"] = ()
    """Those of a formula's group terms. Their columns come last, unless they are there already."""
    _name_cache: dict[tuple[Factor, bool], list[str]] = field(default_factory=dict, init=False)

    def features(self) -> tuple[str, ...]:
        """The names of the model's columns, such as "g[T.b]:x"."""
        return tuple(
            ":".join(names)
            for _, block in self._blocks
            for names in _crossed(self._names_by_factor(block))
        )

    def own_columns(self) -> tuple[str, ...]:
        """The intercept, if there is one, and the features that are not just a group term's."""
        own = replace(self, of_groups=()).features()
        return (INTERCEPT, *own) if self.intercept else own

    @cached_property
    def _all_terms(self) -> list[Term]:
        of_groups = [term for layout in self.of_groups for term in layout.terms]
        return list(dict.fromkeys((*self.terms, *of_groups)))

    def cells(self) -> tuple[Hashable, ...]:
        """The names of the cells: a (factor's key, label) pair for each factor of the term.

        Unlike names that are joined into text, no two of these can coincide.
        """
        cells: list[Hashable] = []
        for term in self._all_terms:
            pairs_by_factor = [
                [(factor.key, label) for label in self.codings[factor].labels] for factor in term
            ]
            cells.extend(_crossed(pairs_by_factor))
        return tuple(cells)

    def width(self, as_cells: bool) -> int:
        """The number of cells, or else of features."""
        if as_cells:
            return sum(self._cell_count(term) for term in self._all_terms)
        return sum(self._feature_count(block) for _, block in self._blocks)

    def matrix(
        self, values: Mapping[Factor, FactorValues], size: int, as_cells: bool
    ) -> FloatArray:
        """The cells, or else the features, of `size` rows whose factors have these values."""
        X = np.empty((size, self.width(as_cells)), order="F")
        products = self._cell_products(values) if as_cells else self._feature_products(values)
        for j, lazy_columns in enumerate(products):
            X[:, j] = reduce(np.multiply, (make_column() for make_column in lazy_columns))
        return X

    def cells_to_features(self) -> sparse.csc_array:
        """The matrix M with features = cells @ M.

        A block's features depend on the cells of its own term alone.
        """
        counts = [self._cell_count(term) for term in self._all_terms]
        starts = dict(zip(self._all_terms, np.cumsum([0, *counts])))
        by_block = [sparse.csc_array((sum(counts), 0))]
        for term, block in self._blocks:
            own = sparse.csc_array(self._cells_to_block(term, block))
            parts = own.data, own.indices + starts[term], own.indptr
            by_block.append(sparse.csc_array(parts, shape=(sum(counts), own.shape[1])))
        return sparse.csc_array(sparse.hstack(by_block))

    def _cells_to_block(self, term: Term, block: Block) -> sparse.sparray:
        """The map from a term's cells to one block: the Kronecker product of coding matrices."""
        matrices = []
        for factor in term:
            coding = self.codings[factor]
            if factor in block:
                matrices.append(coding.matrix(reduced=block[factor]))
            else:  # A factor that the block leaves out is summed over.
                matrices.append(sparse.csc_array(np.ones((len(coding.labels), 1))))
        # In a Kronecker product the last factor varies fastest, and in our columns the first.
        return reduce(sparse.kron, reversed(matrices))

    @cached_property
    def _blocks(self) -> list[tuple[Term, Block]]:
        """Each term's blocks of columns, which span what no earlier term does."""
        margin_count = sum(2.0 ** len(self._reducible(term)) - 1 for term in self.terms)
        if margin_count > MAX_MARGINS:
            raise ModelError(
                "The formula crosses too many categories: the limit is about ten in every way, "
                "or sixteen in one term. Use fewer interactions, or by=."
            )
        spanned: set[frozenset[Factor]] = set()
        if self.intercept:
            spanned.add(frozenset())
        blocks = []
        for term in self.terms:
            new = [margin for margin in self._margins(term) if frozenset(margin) not in spanned]
            spanned.update(frozenset(margin) for margin in new)
            blocks += [(term, block) for block in _merged(new)]
        for layout in self.of_groups:
            blocks += self._lacking(blocks, layout)
        return blocks

    def _lacking(
        self, blocks: Sequence[tuple[Term, Block]], layout: "Layout"
    ) -> list[tuple[Term, Block]]:
        """A group term's blocks whose columns have other names than those of any in `blocks`."""
        known = [self._names_by_factor(block) for _, block in blocks]
        return [
            (term, block)
            for term, block in layout._blocks
            if self._names_by_factor(block) not in known
        ]

    def _reducible(self, term: Term) -> list[Factor]:
        """The factors whose columns sum to one: categories, and splines with an intercept."""
        return [factor for factor in term if self.codings[factor].spans_intercept]

    def _margins(self, term: Term) -> Iterator[Block]:
        """The term with each reducible factor either reduced or left out, in every way."""
        reducible = self._reducible(term)
        for is_kept in product((True, False), repeat=len(reducible)):
            left_out = {factor for factor, kept in zip(reducible, is_kept) if not kept}
            yield {factor: factor in reducible for factor in term if factor not in left_out}

    def _cell_count(self, term: Term) -> int:
        return math.prod(len(self.codings[factor].labels) for factor in term)

    def _feature_count(self, block: Block) -> int:
        return math.prod(map(len, self._names_by_factor(block)))

    def _names_by_factor(self, block: Block) -> list[list[str]]:
        """For each factor of the block, the names of its own columns."""
        names = []
        for factor, reduced in block.items():
            if (factor, reduced) not in self._name_cache:
                self._name_cache[factor, reduced] = self.codings[factor].names(reduced)
            names.append(self._name_cache[factor, reduced])
        return names

    def _feature_products(
        self, values: Mapping[Factor, FactorValues]
    ) -> Iterator[tuple[LazyColumn, ...]]:
        """For each feature, the factors' columns whose product it is."""
        for _, block in self._blocks:
            columns_by_factor = [
                self.codings[factor].columns(values[factor], reduced)
                for factor, reduced in block.items()
            ]
            yield from _crossed(columns_by_factor)

    def _cell_products(
        self, values: Mapping[Factor, FactorValues]
    ) -> Iterator[tuple[LazyColumn, ...]]:
        """For each cell, the factors' columns whose product it is."""
        for term in self._all_terms:
            yield from _crossed([self.codings[factor].cells(values[factor]) for factor in term])


def _crossed(parts: Sequence[Iterable[T]]) -> Iterator[tuple[T, ...]]:
    """Every choice of one item from each part, with the first part varying fastest.

    >>> ["".join(choice) for choice in _crossed(["ab", "uv"])]
    ['au', 'bu', 'av', 'bv']
    """
    return (choice[::-1] for choice in product(*reversed(parts)))


def _merged(margins: Iterable[Block]) -> list[Block]:
    """Fewer blocks with the same span: B and B:g- merge into B:g, for as long as any pair does."""
    blocks: list[Block] = []
    for block in sorted(margins, key=len):
        for smaller in blocks:
            factor = _extra_reduced_factor(block, smaller)
            if factor is not None:
                others = [other for other in blocks if other is not smaller]
                with_all_levels = block | {factor: False}
                blocks = _merged([*others, with_all_levels])
                break
        else:
            blocks.append(block)
    return blocks


def _extra_reduced_factor(block: Block, smaller: Block) -> Factor | None:
    """The factor g if `block` is `smaller` times the contrasts of g, and otherwise None."""
    if len(block) != len(smaller) + 1:
        return None
    extra = block.items() - smaller.items()
    if len(extra) != 1:
        return None
    factor, reduced = extra.pop()
    return factor if reduced else None
