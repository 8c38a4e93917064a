"""Step 5: the columns that one factor becomes.

A number is one column, and a spline is several. A category with k levels has k indicator columns.
Those sum to one, so beside an intercept one of them is redundant, and the category is *reduced* to
k - 1 contrasts. For the levels a, b and c:

    level    full       Treatment     Sum
             a  b  c    T.b  T.c      S.a  S.b
    a        1  0  0     0    0        1    0
    b        0  1  0     1    0        0    1
    c        0  0  1     0    1       -1   -1

Each of these tables is a *coding matrix*. A row of the data takes the row of its level. A `Coding`
offers both the full and the reduced form, and `layout` decides which one a term needs.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from bayesfit._data.formula.functions import MAX_DEGREE
from bayesfit._data.formula.syntax import Factor
from bayesfit._errors import ModelError, listing, show
from bayesfit._numeric import BoolArray, FloatArray, IntArray

FactorValues: TypeAlias = FloatArray | IntArray
"""A factor's numbers as rows by columns, or for a category the position of each row's level."""
LazyColumn: TypeAlias = Callable[[], FloatArray | IntArray | BoolArray]
"""Makes a column when called, so that a category's many columns are never in memory together."""


@dataclass(frozen=True, eq=False)
class Coding(ABC):
    """One factor's columns, in full or reduced."""

    factor: Factor
    labels: Sequence[Hashable]
    """A category's levels, a spline's column numbers, or just None for a plain number."""
    spans_intercept: bool
    """Whether the full columns sum to one. Only then is the factor ever reduced."""

    @abstractmethod
    def names(self, reduced: bool) -> list[str]:
        """The names of the columns."""

    @abstractmethod
    def matrix(self, reduced: bool) -> sparse.csc_array:
        """The coding matrix, with a row for each label and a column for each name."""

    @abstractmethod
    def columns(self, values: FactorValues, reduced: bool) -> list[LazyColumn]:
        """For these rows, a column for each name."""

    @abstractmethod
    def cells(self, values: FactorValues) -> list[LazyColumn]:
        """For these rows, a column for each label, whatever the contrasts."""


@dataclass(frozen=True, eq=False)
class NumericCoding(Coding):
    """A number, or the columns of a spline or polynomial. To reduce it is to drop the first."""

    labels: Sequence[Hashable] = (None,)
    spans_intercept: bool = False

    def names(self, reduced: bool) -> list[str]:
        name = self.factor.name
        labels = self.labels[1:] if reduced else self.labels
        return [name if label is None else f"{name}[{label}]" for label in labels]

    def matrix(self, reduced: bool) -> sparse.csc_array:
        identity = sparse.eye_array(len(self.labels), format="csc")
        return identity[:, 1:] if reduced else identity

    def columns(self, values: FactorValues, reduced: bool) -> list[LazyColumn]:
        cells = self.cells(values)
        return cells[1:] if reduced else cells

    def cells(self, values: FactorValues) -> list[LazyColumn]:
        def column(j: int) -> FactorValues:
            return values[:, j]

        return [partial(column, j) for j in range(values.shape[1])]


@dataclass(frozen=True, eq=False)
class CategoryCoding(Coding):
    """A category, coded by its contrasts.

    A declared level may have no rows. As the baseline, it would leave the intercept and every
    contrast unidentified. So empty levels are *set aside*: each gets an indicator column of its
    own, and the contrasts are taken among the other levels.
    """

    contrasts: Any
    """As the user gave them: see `Category.contrasts`."""
    empty: frozenset[int]
    """The positions of the levels that have no rows."""

    def names(self, reduced: bool) -> list[str]:
        name = self.factor.name
        pattern = self._scheme.get_factor_format(self.labels, reduced_rank=reduced)
        names = [pattern.format(name=name, field=label) for label in self._contrast_labels(reduced)]

        # A level's indicator is a treatment contrast, g[T.a], but not a contrast of any other kind.
        indicator_pattern = pattern if self._is_treatment else "{name}[{field}]"
        for j in self._set_aside(reduced):
            names.append(indicator_pattern.format(name=name, field=self.labels[j]))
        return [names[j] for j in self._column_order(reduced)]

    def matrix(self, reduced: bool) -> sparse.csc_array:
        identity = sparse.eye_array(len(self.labels), format="csc")
        parts = []
        if self._contrast_labels(reduced):
            contrasted = self._contrasted(reduced)
            parts.append(identity[:, contrasted] @ self._contrast_matrix(contrasted, reduced))
        parts.append(identity[:, self._set_aside(reduced)])
        return sparse.hstack(parts, format="csc")[:, self._column_order(reduced)]

    def columns(self, values: FactorValues, reduced: bool) -> list[LazyColumn]:
        codes = np.asarray(values, np.intp)
        matrix = self.matrix(reduced)

        def column(j: int) -> FloatArray:
            return _dense_column(matrix, j)[codes]

        return [partial(column, j) for j in range(matrix.shape[1])]

    def cells(self, values: FactorValues) -> list[LazyColumn]:
        def indicator(level: int) -> BoolArray:
            return values == level

        return [partial(indicator, level) for level in range(len(self.labels))]

    @cached_property
    def _scheme(self) -> Any:
        """The contrasts as an instance of one of formulaic's classes, however they were spelt."""
        from formulaic.transforms import contrasts

        given = self.contrasts
        if given is None:
            return contrasts.TreatmentContrasts()
        if inspect.isclass(given) or inspect.isfunction(given):  # C(g, Sum) means C(g, Sum()).
            given = given()
        if isinstance(given, contrasts.PolyContrasts) and len(self.labels) > MAX_DEGREE + 1:
            raise ModelError(
                f"{show(self.factor.name)} has {len(self.labels):,} levels, and a polynomial's "
                f"limit is a degree of {MAX_DEGREE}. Use poly(x, degree) on a column of numbers."
            )
        if isinstance(given, contrasts.Contrasts):
            return given

        # What remains must be a matrix: a list of its rows, or a dict of its named columns.
        table = list(given.values()) if isinstance(given, dict) else given
        if np.ndim(table) != 2:
            raise ModelError(
                f"In {show(self.factor.name)}, {show(given)} is no contrast. To choose the "
                f"baseline, write Treatment({show(given)})."
            )
        return contrasts.CustomContrasts(given)

    @cached_property
    def _is_treatment(self) -> bool:
        """Whether each contrast compares a level with a baseline. `contr.SAS` does so too."""
        from formulaic.transforms.contrasts import TreatmentContrasts

        return isinstance(self._scheme, TreatmentContrasts)

    @cached_property
    def _needs_every_level(self) -> bool:
        """Whether the user's contrasts refer to an empty level, which must then stay in them.

        They do if they name it as the baseline, or give a score or a matrix row to every level.
        """
        from formulaic.transforms.contrasts import CustomContrasts, PolyContrasts

        scheme = self._scheme
        if self._is_treatment:
            return any(self.labels[j] == scheme.base for j in self.empty)
        if isinstance(scheme, PolyContrasts):
            return bool(scheme.scores)
        return isinstance(scheme, CustomContrasts)

    def _set_aside(self, reduced: bool) -> list[int]:
        """The positions of the levels that get an indicator in place of a part in the contrasts."""
        all_empty = len(self.empty) == len(self.labels)
        if not reduced or self._needs_every_level or all_empty:
            return []
        return sorted(self.empty)

    def _contrasted(self, reduced: bool) -> list[int]:
        """The positions of the levels that are not set aside."""
        return np.setdiff1d(np.arange(len(self.labels)), self._set_aside(reduced)).tolist()

    def _contrast_labels(self, reduced: bool) -> list[Hashable]:
        """A label for each contrast: a level, or for instance ".L" for `Poly`'s linear one."""
        levels = [self.labels[j] for j in self._contrasted(reduced)]
        if not levels or (reduced and len(levels) == 1):
            return []
        try:
            return list(self._scheme.get_coding_column_names(levels, reduced_rank=reduced))
        except ValueError:
            raise ModelError(
                f"The baseline in {show(self.factor.name)} is not among the levels "
                f"{listing(levels)}."
            ) from None

    def _contrast_matrix(self, contrasted: Sequence[int], reduced: bool) -> sparse.csc_array:
        """formulaic's coding matrix for the levels at these positions."""
        levels = [self.labels[j] for j in contrasted]
        matrix = self._scheme.get_coding_matrix(levels, reduced_rank=reduced, sparse=True)
        if matrix.shape[0] != len(levels):
            raise ModelError(
                f"The contrasts of {show(self.factor.name)} need a row for each of the "
                f"levels {listing(levels)}."
            )
        return sparse.csc_array(matrix)

    def _column_order(self, reduced: bool) -> list[int]:
        """The permutation of the contrasts, then the indicators, into the order of their levels.

        Contrasts that are not named after a level, such as those of `Poly`, come first.
        """
        contrast_labels = self._contrast_labels(reduced)
        set_aside = self._set_aside(reduced)
        if not set_aside:
            return list(range(len(contrast_labels)))
        position_of = {level: j for j, level in enumerate(self.labels)}
        positions = [position_of.get(label, -1) for label in contrast_labels] + set_aside
        return np.argsort(positions, kind="stable").tolist()


def _dense_column(matrix: sparse.csc_array, j: int) -> FloatArray:
    """Column j, read straight from the compressed arrays, which is quicker than SciPy's slicing."""
    start, stop = matrix.indptr[j : j + 2]
    column = np.zeros(matrix.shape[0])
    column[matrix.indices[start:stop]] = matrix.data[start:stop]
    return column
