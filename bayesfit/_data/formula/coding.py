"""Which columns a formula's terms become.

A category with k levels has k indicator columns, which sum to the intercept. So a term takes
k - 1 contrasts of a category if the rest of the term is in the model already, and otherwise all k.
The rule is Patsy's, as is the order of the columns, and formulaic follows it too.
"""

import inspect
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from bayesfit._data.formula.functions import MAX_DEGREE
from bayesfit._data.formula.syntax import Factor
from bayesfit._data.formula.terms import Term
from bayesfit._errors import ModelError, listing, show
from bayesfit._numeric import Array

MAX_MARGINS = 100_000
"""Sets of categories within a formula's interactions. Crossing ten in every way makes 59,049."""


@dataclass(frozen=True, eq=False)
class Coding:
    """One factor's columns: a number's one, a spline's several, or a category's one a level."""

    factor: Factor
    labels: Sequence[Hashable] = (None,)
    spans_intercept: bool = False
    is_category: bool = False
    contrasts: Any = None
    empty: frozenset[int] = field(default_factory=frozenset)
    """The positions of levels that have no rows."""

    def names(self, reduced: bool) -> list[str]:
        name = self.factor.name
        if not self.is_category:
            labels = self.labels[int(reduced) :]
            return [name if label is None else f"{name}[{label}]" for label in labels]
        pattern = self._scheme.get_factor_format(self.labels, reduced_rank=reduced)
        # An empty level's own column is a treatment contrast, but none of any other kind.
        own = pattern if "base" in vars(self._scheme) else "{name}[{field}]"
        names = [pattern.format(name=name, field=label) for label in self._contrast_labels(reduced)]
        names += [own.format(name=name, field=self.labels[j]) for j in self._apart(reduced)]
        return [names[j] for j in self._order(reduced)]

    def matrix(self, reduced: bool) -> sparse.csc_array:
        """The columns in terms of the factor's own: a row for each label."""
        identity = sparse.eye_array(len(self.labels), format="csc")
        if not self.is_category:
            return identity[:, int(reduced) :]
        among = self._among(reduced)
        blocks = [identity[:, self._apart(reduced)]]
        if self._contrast_labels(reduced):
            levels = [self.labels[j] for j in among]
            contrasts = self._scheme.get_coding_matrix(levels, reduced_rank=reduced, sparse=True)
            if contrasts.shape[0] != len(levels):
                raise ModelError(
                    f"The contrasts of {show(self.factor.name)} need a row for each of the "
                    f"levels {listing(levels)}."
                )
            blocks.insert(0, identity[:, among] @ sparse.csc_array(contrasts))
        return sparse.hstack(blocks, format="csc")[:, self._order(reduced)]

    @cached_property
    def _scheme(self) -> Any:
        """The contrasts as one of formulaic's classes."""
        from formulaic.transforms import contrasts

        given: Any = contrasts.TreatmentContrasts if self.contrasts is None else self.contrasts
        given = given() if inspect.isclass(given) or inspect.isfunction(given) else given
        if isinstance(given, contrasts.PolyContrasts) and len(self.labels) > MAX_DEGREE + 1:
            raise ModelError(
                f"{show(self.factor.name)} has {len(self.labels):,} levels, and a polynomial's "
                f"limit is a degree of {MAX_DEGREE}. Use poly(x, degree) on a column of numbers."
            )
        if isinstance(given, contrasts.Contrasts):
            return given
        if np.ndim(list(given.values()) if isinstance(given, dict) else given) != 2:
            raise ModelError(
                f"In {show(self.factor.name)}, {show(given)} is no contrast. To choose the "
                f"baseline, write Treatment({show(given)})."
            )
        return contrasts.CustomContrasts(given)

    def _apart(self, reduced: bool) -> list[int]:
        """Empty levels get a column each, and the contrasts are among the others.

        Otherwise an empty baseline would leave every contrast, and the intercept, unidentified.
        Contrasts that give a number to each level, or name an empty baseline, stay as they are.
        """
        options = vars(self._scheme)
        by_level = "contrasts" in options or options.get("scores")
        named = any(self.labels[j] == options.get("base") for j in self.empty)
        if not reduced or by_level or named or len(self.empty) == len(self.labels):
            return []
        return sorted(self.empty)

    def _among(self, reduced: bool) -> list[int]:
        return np.setdiff1d(np.arange(len(self.labels)), self._apart(reduced)).tolist()

    def _contrast_labels(self, reduced: bool) -> list[Hashable]:
        levels = [self.labels[j] for j in self._among(reduced)]
        if len(levels) <= reduced:
            return []
        try:
            return list(self._scheme.get_coding_column_names(levels, reduced_rank=reduced))
        except ValueError:
            raise ModelError(
                f"The baseline in {show(self.factor.name)} is not among the levels "
                f"{listing(levels)}."
            ) from None

    def _order(self, reduced: bool) -> Sequence[int]:
        """Columns that are named after levels come in the levels' order."""
        labels, apart = self._contrast_labels(reduced), self._apart(reduced)
        if not apart:
            return list(range(len(labels)))
        position = {label: j for j, label in enumerate(self.labels)}
        places = [position.get(label, -1) for label in labels] + apart
        return np.argsort(places, kind="stable").tolist()


Block = dict[Factor, bool]
"""A product of factors, and for each whether it is reduced to its contrasts."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a design, in two forms.

    The *coded* columns are the model's. The *cells* have every level of every term, and no
    baseline. They are for data whose levels are not all known yet: the coded columns are a linear
    function of the cells, whichever level turns out to be the baseline.
    """

    terms: Sequence[Term]
    codings: Mapping[Factor, Coding]
    intercept: bool

    @cached_property
    def _blocks(self) -> list[tuple[Term, Block]]:
        """Each term's blocks of columns, which span what no earlier term does."""
        if sum(2.0 ** len(self._categories(term)) - 1 for term in self.terms) > MAX_MARGINS:
            raise ModelError(
                "The formula crosses too many categories: the limit is about ten in every way, "
                "or sixteen in one term. Use fewer interactions, or by=."
            )
        spanned: set[frozenset[Factor]] = {frozenset()} if self.intercept else set()
        blocks = []
        for term in self.terms:
            margins = [m for m in self._margins(term) if frozenset(m) not in spanned]
            spanned.update(map(frozenset, margins))
            blocks += [(term, block) for block in _merged(margins)]
        return blocks

    def _categories(self, term: Term) -> list[Factor]:
        return [factor for factor in term if self.codings[factor].spans_intercept]

    def _margins(self, term: Term) -> Iterator[Block]:
        """The term with each of its categories either reduced or left out."""
        categories = self._categories(term)
        for present in product((True, False), repeat=len(categories)):
            absent = {factor for factor, kept in zip(categories, present) if not kept}
            yield {factor: factor in categories for factor in term if factor not in absent}

    def width(self, as_cells: bool) -> int:
        if as_cells:
            return sum(math.prod(len(self.codings[f].labels) for f in term) for term in self.terms)
        return sum(math.prod(map(len, self._names(block))) for _, block in self._blocks)

    @cached_property
    def _known_names(self) -> dict[tuple[Factor, bool], list[str]]:
        return {}

    def _names(self, block: Block) -> list[list[str]]:
        for factor, reduced in block.items():
            if (factor, reduced) not in self._known_names:
                self._known_names[factor, reduced] = self.codings[factor].names(reduced)
        return [self._known_names[part] for part in block.items()]

    def features(self) -> tuple[str, ...]:
        """The names of the coded columns."""
        return tuple(
            ":".join(names) for _, block in self._blocks for names in _crossed(self._names(block))
        )

    def cells(self) -> tuple[Hashable, ...]:
        """Each cell as pairs of a factor's key and a label, which no other cell can share."""
        return tuple(
            cell
            for term in self.terms
            for cell in _crossed(
                [[(f.key, label) for label in self.codings[f].labels] for f in term]
            )
        )

    def matrix(self, values: Mapping[Factor, Array], size: int, as_cells: bool) -> Array:
        """`values` has a category's codes, or else a factor's numbers as rows by labels."""
        X = np.empty((size, self.width(as_cells)), order="F")
        columns = iter(X.T)
        whole = [dict.fromkeys(term, False) for term in self.terms]
        for block in whole if as_cells else (block for _, block in self._blocks):
            parts = [self._columns(f, reduced, values[f], as_cells) for f, reduced in block.items()]
            for makers in _crossed(parts):
                next(columns)[:] = reduce(np.multiply, (make() for make in makers))
        return X

    def _columns(self, factor: Factor, reduced: bool, values: Array, as_cells: bool) -> list[Any]:
        """A function for each of a factor's columns, so that only one is in memory at a time."""
        coding = self.codings[factor]
        if not coding.is_category:
            return [lambda j=j: values[:, j] for j in range(reduced, values.shape[1])]
        if as_cells:
            return [lambda j=j: values == j for j in range(len(coding.labels))]
        matrix = coding.matrix(reduced)

        def column(j: int) -> Array:
            by_level, entries = np.zeros(matrix.shape[0]), slice(*matrix.indptr[j : j + 2])
            by_level[matrix.indices[entries]] = matrix.data[entries]
            return by_level[values]

        return [lambda j=j: column(j) for j in range(matrix.shape[1])]

    def cells_to_features(self) -> sparse.csc_array:
        """The matrix M with coded columns = cells @ M."""
        by_term: dict[Term, list[Any]] = {term: [] for term in self.terms}
        for term, block in self._blocks:
            # A factor that the block leaves out is summed over.
            parts = [
                self.codings[f].matrix(block[f])
                if f in block
                else sparse.csc_array(np.ones((len(self.codings[f].labels), 1)))
                for f in term
            ]
            by_term[term].append(reduce(sparse.kron, parts[::-1]))
        diagonal = [
            sparse.hstack(parts)
            if parts
            else sparse.csc_array((math.prod(len(self.codings[f].labels) for f in term), 0))
            for term, parts in by_term.items()
        ]
        return sparse.csc_array(sparse.block_diag(diagonal) if diagonal else (0, 0))


def _crossed(parts: Sequence[Iterable[Any]]) -> Iterator[tuple[Any, ...]]:
    """Every choice of one from each part, with the first varying fastest."""
    return (choice[::-1] for choice in product(*parts[::-1]))


def _merged(margins: Iterable[Block]) -> list[Block]:
    """A block, and the same block times a category's contrasts, are it times all the levels."""
    blocks: list[Block] = []
    for block in sorted(margins, key=len):
        for smaller in blocks:
            extra = block.items() - smaller.items()
            if len(block) == len(smaller) + 1 and len(extra) == 1:
                ((factor, reduced),) = extra
                if reduced:
                    others = [other for other in blocks if other is not smaller]
                    blocks = _merged([*others, block | {factor: False}])
                    break
        else:
            blocks.append(block)
    return blocks
