"""`Design`: a formula, with all that the first data decided about its columns.

The same text must give the same columns in `fit`, `predict` and `update`, and after a fit is saved
and loaded. So whatever depends on the data is decided once, and kept in a `Design`. It never
changes: a method that learns something returns a new one. Data goes through these methods in turn:

    Method         Does                                              Fills in
    bound_to       Matches the formula to the headers                dot, synonyms
    read_variable  Reads one column as numbers or as labels
    learn          Fixes that choice, and lets the transforms learn  kinds, orders, state
    read           Computes each factor                              levels, empty
    matrix         Multiplies the factors out into columns

Only the first data goes through `bound_to` and `learn`.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data import text
from bayesfit._data.column import Column, Place, as_array, numbers
from bayesfit._data.formula import intent, learning, sizes
from bayesfit._data.formula.coding import CategoryCoding, Coding, FactorValues, NumericCoding
from bayesfit._data.formula.expressions import Evaluator
from bayesfit._data.formula.grouping import GroupColumns
from bayesfit._data.formula.layout import Layout
from bayesfit._data.formula.syntax import Factor
from bayesfit._data.formula.terms import Formula, parse
from bayesfit._data.formula.values import NUMERIC_KINDS, Basis, Category, Value, is_ordered, is_text
from bayesfit._data.frames import Headers
from bayesfit._data.labels import declared, labels, positions, union
from bayesfit._errors import DataError, listing, show
from bayesfit._numeric import BoolArray, FloatArray

_TEXT_KINDS = "OUST"
"""The `dtype.kind` of Python objects, and of NumPy's three types of string."""


@dataclass(frozen=True, eq=False)
class Design:
    """A formula, and what it has learnt from data. Files store these fields under their names."""

    text: str
    intercept: bool = True
    """False if the likelihood has no intercept, whatever the formula says."""
    dot: tuple[str, ...] | None = None
    """The columns that `.` stands for. None until the formula has met its data."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """For a column that is typed in several ways, a map from each other spelling to the usual."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """By column name, whether it holds a "number" or a "label"."""
    orders: Mapping[str, pd.Index] = field(default_factory=dict)
    """By column name, the levels of each ordered categorical, on which < and > depend."""
    levels: Mapping[str, pd.Index] | None = None
    """By factor key, the levels of each category. None until rows have been read."""
    empty: Mapping[str, pd.Index] = field(default_factory=dict)
    """By factor key, the levels that have had no rows yet, if a category has any."""
    state: Mapping[str, Any] = field(default_factory=dict)
    """By `transforms.state_key`, what each call of a transform such as center() has learnt."""
    kept: tuple[str, ...] | None = None
    """The fit's columns, if it is from an old file that lacks some or has another order."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields without the cached properties."""
        return {part.name: getattr(self, part.name) for part in fields(self)}

    # What the formula says

    @cached_property
    def formula(self) -> Formula:
        return parse(self.text, self.dot or (), tuple(self.synonyms.items()))

    @property
    def response(self) -> Factor:
        return self.formula.response

    @property
    def has_intercept(self) -> bool:
        return self.intercept and self.formula.intercept

    @cached_property
    def factors(self) -> list[Factor]:
        """The factors of the terms, each once."""
        of_groups = [term for own in self.formula.group_terms for term in own.terms]
        terms = (*self.formula.terms, *of_groups)
        return list(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that the group terms group the rows by."""
        return self.formula.keys

    @cached_property
    def _computed_factors(self) -> list[Factor]:
        """The factors that are more than a bare column. The response may be one."""
        return [factor for factor in (self.response, *self.factors) if factor.column is None]

    def variables(self, with_response: bool) -> list[str]:
        """The columns that the terms read and, `with_response`, those of a computed response."""
        factors = self.factors
        if with_response and self.response.column is None:
            factors = [*factors, self.response]
        return list(dict.fromkeys(name for factor in factors for name in factor.columns))

    # Meeting the data's columns

    def bound_to(self, headers: Headers, inputs: Collection[Hashable]) -> "Design":
        """The design for a frame with these columns, of which `inputs` have other roles."""
        dot, synonyms = intent.bind(self.text, headers, inputs)
        return replace(self, dot=dot, synonyms=synonyms)

    def holds_labels(self, name: str) -> bool:
        """Whether a column is known to hold labels, from earlier data or from the formula."""
        if name in self.kinds:
            return self.kinds[name] == "label"
        if name in self._used_as_labels:
            return True
        # A design from a file of format 1 has levels, but no kinds.
        return self.levels is not None and Factor.of_column(name).key in self.levels

    @cached_property
    def _used_as_labels(self) -> set[str]:
        return intent.columns_used_as_labels(self._computed_factors)

    def read_variable(self, raw: Any, name: str, place: Place) -> Column:
        """Read a column as numbers or as labels, in the same way as the first data's.

        In the first data, labels are categoricals, and text that does not look like numbers.
        """
        dtype = raw.dtype if hasattr(raw, "dtype") else as_array(raw, name).dtype
        if self.holds_labels(name):
            return labels(raw, name, place)
        if name not in self.kinds:
            if isinstance(dtype, pd.CategoricalDtype):
                return labels(raw, name, place)
            if dtype.kind in _TEXT_KINDS:
                column = labels(raw, name, place)
                if not text.look_like_numbers(column.levels):
                    return column
        return numbers(raw, name, place, predictor=self.levels is None)

    def learn(
        self, columns: Mapping[str, Column], size: int, frequency: FloatArray | None
    ) -> "Design":
        """Fix how each column is read, and the state of transforms such as center() and bs()."""
        kinds = {
            name: "number" if column.levels is None else "label" for name, column in columns.items()
        }
        orders = {}
        for factor in self._computed_factors:
            for name in factor.columns:
                levels = columns[name].levels
                if levels is not None and is_ordered(levels):
                    orders[name] = levels
        state = learning.learn_state(self._computed_factors, columns, size, frequency)
        return replace(self, kinds=kinds, orders=orders, state=state)

    @property
    def transforms(self) -> list[str]:
        """The names of the factors that have learnt something from the first data."""
        return [
            factor.name
            for factor in self._computed_factors
            if learning.has_learnt(factor, self.state)
        ]

    # Computing the factors

    def response_values(self, columns: Mapping[str, Column]) -> Any:
        """The left side in these rows, as plain values that are then read like any y."""
        values: Any = self.evaluate(self.response, columns)
        if isinstance(values, Basis | Category):
            values = values.values
        return values.array if isinstance(values, pd.Series) else values

    def evaluate(self, factor: Factor, columns: Mapping[str, Column]) -> Value:
        """The factor's value in these rows, with the transforms and orders of the first data."""
        inputs = {}
        for name in factor.columns:
            column = columns[name]
            if name in self.orders:
                column = _recoded(column, self.orders[name])
            inputs[name] = column
        return Evaluator(inputs, dict(self.state))(factor)

    def read(
        self, columns: Mapping[str, Column], size: int, place: Place
    ) -> tuple[dict[Factor, FactorValues], "Design"]:
        """Each factor's numbers or codes, and the design that has now seen these rows.

        The first rows fix the levels. Later rows can only fill levels that were empty.
        """
        values = {}
        levels = {}
        empty = {}
        for factor in self.factors:
            column = self._read_factor(factor, columns, size, place)
            if column.levels is None:
                column.gaps("the formula gives no number there. Mend the row or the transform.")
                values[factor] = column.values
                continue
            if self.levels is not None:
                column = _recoded(column, self.levels[factor.key])
            values[factor] = column.values
            levels[factor.key] = column.levels
            still_empty = self._still_empty(factor.key, column)
            if len(still_empty):
                empty[factor.key] = still_empty

        if self.levels is not None and not self.empty:  # There was nothing left to learn.
            return values, self
        return values, replace(self, levels=levels, empty=empty)

    def _read_factor(
        self, factor: Factor, columns: Mapping[str, Column], size: int, place: Place
    ) -> Column:
        """A category's codes and levels, or any other factor's numbers as rows by columns."""
        if factor.column is not None:
            column = columns[factor.column]
            if column.levels is None:
                return _numeric_column(factor, column.values[:, None], place)
            # In `C(k) + k:x`, k is read as labels, but the bare k is still a number.
            has_text = column.levels.dtype.kind not in NUMERIC_KINDS
            if self._is_category(factor, has_text):
                return column

        value = self.evaluate(factor, columns)
        if isinstance(value, Basis):
            return _numeric_column(factor, value.values, place)
        if self._is_category(factor, is_text(value)):
            return _category_column(factor, value, place)
        by_row = np.broadcast_to(value, size)  # The 2 of `2:x` is a single number.
        return _numeric_column(factor, numbers(by_row, factor.name, place).values[:, None], place)

    def _is_category(self, factor: Factor, has_text: bool) -> bool:
        """In the first rows a factor's values decide. Afterwards that decision stands."""
        if self.levels is None:
            return has_text
        return factor.key in self.levels

    def _still_empty(self, key: str, column: Column) -> pd.Index:
        """The levels of a category that have no rows in `column`, and had none before."""
        assert column.levels is not None
        counts = np.bincount(column.values, minlength=len(column.levels))
        unused = column.levels[counts == 0]
        if self.levels is None:
            return unused
        return unused[self._is_empty(key, unused)]

    def _is_empty(self, key: str, levels: pd.Index) -> BoolArray:
        """Which of these levels of a category have had no rows yet."""
        return levels.isin(self.empty.get(key, ()))

    # Making the design matrix

    @cached_property
    def layout(self) -> Layout:
        """The columns that the terms become. The levels must be known."""
        codings = {factor: self._coding(factor) for factor in self.factors}
        of_groups = [Layout(own.terms, codings, own.intercept) for own in self.formula.group_terms]
        return Layout(self.formula.terms, codings, self.has_intercept, of_groups)

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The columns outside the group terms, which all the rows share a coefficient of."""
        return self.layout.own_columns()

    @property
    def group_columns(self) -> list[GroupColumns]:
        """The columns of each group term. A term with || is one for each of its columns."""
        found = []
        for term, layout in zip(self.formula.group_terms, self.layout.of_groups):
            columns = layout.own_columns()
            sets = [columns] if term.is_correlated else [(column,) for column in columns]
            found += [GroupColumns(term.keys, own) for own in sets]
        return found

    def _coding(self, factor: Factor) -> Coding:
        """How a factor becomes columns.

        Contrasts and a spline's labels are not stored. Computing the factor on no rows gives them.
        """
        assert self.levels is not None
        value = None
        if factor.column is None:
            value = self.evaluate(factor, {name: self._no_rows(name) for name in factor.columns})
        if isinstance(value, Basis):
            return NumericCoding(factor, value.labels, value.spans_intercept)
        if factor.key not in self.levels:
            return NumericCoding(factor)

        category = _as_category(value)
        levels = self.levels[factor.key]
        empty_positions = np.flatnonzero(self._is_empty(factor.key, levels))
        return CategoryCoding(
            factor,
            labels=levels.tolist(),
            spans_intercept=category.spans_intercept,
            contrasts=category.contrasts,
            empty=frozenset(empty_positions.tolist()),
        )

    def _no_rows(self, name: str) -> Column:
        """A column of the right kind and of length zero."""
        if self.holds_labels(name):
            return Column(name, np.zeros(0, np.intp), Place(), levels=pd.Index([], dtype=object))
        return Column(name, np.zeros(0), Place())

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the model's columns, without the intercept."""
        return self.layout.features() if self.kept is None else self.kept

    def matrix(
        self, values: Mapping[Factor, FactorValues], size: int, place: Place, as_cells: bool
    ) -> Column:
        """The model's columns without the intercept, or else the cells: see `Layout`."""
        self.check_size(size, as_cells)
        X = self.layout.matrix(values, size, as_cells)
        names = self.layout.cells() if as_cells else self.layout.features()
        if self.kept is not None:
            position_of = {name: j for j, name in enumerate(names)}
            X = X[:, [position_of[name] for name in self.kept]]
            names = self.kept
        return Column("X", X, place, headers=names)

    def check_size(self, rows: float, as_cells: bool) -> None:
        """Refuse a design far larger than its data, for `rows` that are in memory at once."""
        width = self.layout.width(as_cells)
        if width <= len(self.factors):  # no larger than what the user holds already
            return
        way_out = "Use fewer terms, or pass a sparse X."
        levels = self.levels
        if levels:
            largest = max(self.factors, key=lambda factor: len(levels.get(factor.key, ())))
            way_out = (
                f"{show(largest.name)} has {len(levels[largest.key]):,} levels: if it is an "
                "id, use a group term such as (1 | id), or by=; otherwise pass a sparse X."
            )
        sizes.check_matrix(rows, width, way_out)

    # Two designs of one formula

    def joined(self, other: "Design") -> "Design":
        """The design of two parts of the data together, which has the levels of both."""
        _require_read_alike(self, other)
        other_levels = other.levels or {}
        levels = {key: union(own, other_levels[key]) for key, own in (self.levels or {}).items()}
        empty = {}
        for key, both in levels.items():
            has_rows = both.isin(self.levels_with_rows(key)) | both.isin(
                other.levels_with_rows(key)
            )
            if not has_rows.all():
                empty[key] = both[~has_rows]
        return replace(self, levels=levels, empty=empty)

    def levels_with_rows(self, key: str) -> list[Hashable]:
        """The levels that have had rows, for the category with this key."""
        assert self.levels is not None
        levels = self.levels[key]
        return list(levels[~self._is_empty(key, levels)])

    def agrees_with(self, other: "Design") -> bool:
        """Whether columns of the same name mean the same in both."""
        by_name = {factor.name: factor for factor in self.factors}
        same_factors = all(by_name.get(factor.name, factor) == factor for factor in other.factors)
        return (
            same_factors
            and _same(self.levels or {}, other.levels or {})
            and _same(self.orders, other.orders)
            and _same(self.state, other.state)
            and self.kept == other.kept
        )

    def has_terms_of(self, other: "Design") -> bool:
        """Whether both formulas have the same terms and group terms, in any order."""
        same_coefficients = set(self.formula.terms) == set(other.formula.terms)
        return same_coefficients and set(self.formula.group_terms) == set(other.formula.group_terms)


def _numeric_column(factor: Factor, values: FloatArray, place: Place) -> Column:
    """A factor's numbers, rows by columns. A message about any of them names the factor."""
    return Column(factor.name, values, place, headers=(factor.name,) * values.shape[1])


def _category_column(factor: Factor, value: Value, place: Place) -> Column:
    """A computed category's codes, into the levels of `C(levels=...)` if it has those."""
    category = _as_category(value)
    name = next(iter(factor.columns), factor.name)  # Messages name the first column that it reads.
    column = labels(category.values, name, place)
    column.require(column.values >= 0, f"the formula's {show(factor.name)} gives no label there.")
    if category.levels is None:
        return column
    return _recoded(column, declared(category.levels, f"levels= in {show(factor.name)}"))


def _as_category(value: Value) -> Category:
    """Labels that are not inside `C()` get its default options."""
    return value if isinstance(value, Category) else Category(value)


def _recoded(column: Column, known: pd.Index) -> Column:
    """The column with codes into the `known` levels. A row with any other level is refused."""
    assert column.levels is not None
    codes = positions(known, column.levels)[column.values]
    column.require(codes >= 0, f"the fit has no such level. It knows {listing(known)}.")
    return replace(column, values=codes, levels=known)


def _require_read_alike(first: Design, second: Design) -> None:
    """Refuse two parts of the data that differ in which columns are labels, or in their order."""
    mixed = [name for name, kind in first.kinds.items() if second.kinds.get(name, kind) != kind]
    categories_of_one = set(first.levels or ()) ^ set(second.levels or ())
    mixed += [factor.name for factor in first.factors if factor.key in categories_of_one]
    if mixed:
        raise DataError(
            f"{listing(dict.fromkeys(mixed))} holds numbers in some parts of the data and text "
            "in others. Mend it or, if it is a category, read it as text with dtype= and "
            "mark it with C()."
        )
    if not _same(first.orders, second.orders):
        raise DataError(
            f"The order of the levels of {listing({**first.orders, **second.orders})} differs "
            "between parts of the data. Give each part the same categories."
        )


def _same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two mappings of levels, or of transforms' states, hold equal values."""
    return _plain(first) == _plain(second)


def _plain(value: Any) -> Any:
    """The value with lists in place of arrays and indexes, so that == gives one answer."""
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, pd.Index):
        return value.tolist()
    return np.asarray(value).tolist()
