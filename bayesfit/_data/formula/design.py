"""A formula together with what its first data taught it."""

import ast
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data import text
from bayesfit._data.column import Column, Place, as_array, numbers
from bayesfit._data.formula import functions, intent
from bayesfit._data.formula.coding import Coding, Layout
from bayesfit._data.formula.expressions import Evaluator
from bayesfit._data.formula.syntax import Factor, column_of, function_of
from bayesfit._data.formula.terms import Formula, parse
from bayesfit._data.formula.values import Basis, Category, is_text
from bayesfit._data.frames import Headers
from bayesfit._data.labels import declared, labels, positions, union
from bayesfit._errors import MAX_CELLS, SOLVER_COPIES, DataError, check_size, listing, show
from bayesfit._numeric import Array

NAME_CELLS = 500
"""What one coefficient's name and labels cost beside its column, counted in numbers."""
REPEAT_COPIES = 10
"""Arrays as long as the repeated rows that learning a transform from them takes."""


@dataclass(frozen=True, eq=False)
class Design:
    """Factors go by their keys here, and columns by their names in the formula."""

    text: str
    intercept: bool = True
    """False if the likelihood has none, whatever the formula says."""
    dot: tuple[str, ...] | None = None
    """The columns that `.` stands for. None until the formula has met its data."""
    synonyms: Mapping[str, str] = field(default_factory=dict)
    """For a column that is typed in two ways, the other's name."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """Whether each column holds a "number" or a "label"."""
    orders: Mapping[str, pd.Index] = field(default_factory=dict)
    """The levels of ordered categoricals, on which < and > depend."""
    levels: Mapping[str, pd.Index] | None = None
    """Each category's. None until rows have been read."""
    empty: Mapping[str, pd.Index] = field(default_factory=dict)
    """The levels that have had no rows yet, for the categories that have any such."""
    state: Mapping[str, Any] = field(default_factory=dict)
    """What each call of a transform such as center() has learnt."""
    kept: tuple[str, ...] | None = None
    """The columns that the fit has, if it is from a file that lacks some or orders them anew."""

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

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
        return list(dict.fromkeys(factor for term in self.formula.terms for factor in term))

    def bound_to(self, headers: Headers, inputs: Collection[Hashable]) -> "Design":
        """The design for a frame with these columns, of which `inputs` have other roles."""
        dot, synonyms = intent.bind(self.text, headers, inputs)
        return replace(self, dot=dot, synonyms=synonyms)

    def variables(self, with_response: bool) -> list[str]:
        """The columns that the terms read, and perhaps those of a computed response."""
        computed = [self.response] if with_response and self.response.column is None else []
        return list(dict.fromkeys(name for f in self.factors + computed for name in f.columns))

    def holds_labels(self, name: str) -> bool:
        if name in self.kinds:
            return self.kinds[name] == "label"
        return name in self._used_as_labels or Factor.of_column(name).key in (self.levels or ())

    @cached_property
    def _used_as_labels(self) -> set[str | None]:
        """The columns that are marked with C(), or treated as text."""
        marked = set()
        for factor in (self.response, *self.factors):
            for node in ast.walk(factor.tree) if factor.column is None else ():
                match node:
                    case ast.Call(ast.Name("C"), [column, *_]) | ast.Attribute(column, "str"):
                        marked.add(column_of(column))
                    case ast.Call(
                        ast.Attribute(column, "astype"), [ast.Name("str") | ast.Constant("str")]
                    ):
                        marked.add(column_of(column))
                    case ast.Compare(column, _, [ast.Constant(str())]):
                        marked.add(column_of(column))
                    case ast.Call(
                        ast.Attribute(column, "isin"), [ast.List([ast.Constant(str()), *_])]
                    ):
                        marked.add(column_of(column))
        return marked

    def read_variable(self, raw: Any, name: str, place: Place) -> Column:
        """A column as the first data's was read. That was as numbers, unless plainly of labels."""
        undecided = name not in self.kinds
        dtype = (raw if hasattr(raw, "dtype") else as_array(raw, name)).dtype
        if self.holds_labels(name) or (undecided and isinstance(dtype, pd.CategoricalDtype)):
            return labels(raw, name, place)
        if undecided and dtype.kind in "OUST":
            column = labels(raw, name, place)
            if not text.look_like_numbers(column.levels):
                return column
        return numbers(raw, name, place, predictor=self.levels is None)

    def learn(self, columns: Mapping[str, Column], size: int, frequency: Array | None) -> "Design":
        """Fix how each column is read, and the state of transforms such as center() and bs()."""
        kinds = {name: "number" if c.levels is None else "label" for name, c in columns.items()}
        computed = [f for f in (self.response, *self.factors) if f.column is None]
        orders = {
            name: levels
            for factor in computed
            for name in factor.columns
            if getattr(levels := columns[name].levels, "ordered", False)
        }
        transforms = [factor for factor in computed if _has_transform(factor)]
        widths = [w for factor in transforms for w in Evaluator(columns, {}).basis_widths(factor)]
        if sum(widths) > len(widths):
            _check_matrix(size, sum(widths), "Ask its splines for fewer columns.")
        if transforms and frequency is not None:
            names = {name for factor in transforms for name in factor.columns}
            way_out = "Compute center(), bs() and the like as columns before fitting."
            check_size(REPEAT_COPIES * frequency.sum() * len(names), "Repeating the rows", way_out)
            rows = np.repeat(np.arange(len(frequency)), frequency.astype(np.intp))
            columns = {name: columns[name].subset(Place(), rows) for name in names}
        evaluate = Evaluator(columns, {})
        for factor in transforms:
            evaluate(factor)
        return replace(self, kinds=kinds, orders=orders, state=evaluate.state)

    @property
    def transforms(self) -> list[str]:
        """The factors that have learnt something from the first data."""
        return [
            factor.name
            for factor in (self.response, *self.factors)
            if any(call in factor.key for call in self.state)
        ]

    def evaluate(self, factor: Factor, columns: Mapping[str, Column]) -> Any:
        own = {name: self._in_order(name, columns[name]) for name in factor.columns}
        return Evaluator(own, dict(self.state))(factor)

    def _in_order(self, name: str, column: Column) -> Column:
        """An ordered categorical keeps its first order, however later rows are stored."""
        return _recoded(column, self.orders[name]) if name in self.orders else column

    def read(
        self, columns: Mapping[str, Column], size: int, place: Place
    ) -> tuple[dict[Factor, Array], "Design"]:
        """Each factor's numbers or codes, and the design that has now seen these rows."""
        values, levels, empty = {}, {}, {}
        for factor in self.factors:
            value = self._numbers_or_labels(factor, columns, size, place)
            if not isinstance(value, Column):
                values[factor] = value
                own = Column(factor.name, value, place, headers=(factor.name,) * value.shape[1])
                own.gaps("the formula gives no number there. Mend the row or the transform.")
                continue
            key = factor.key
            column = value if self.levels is None else _recoded(value, self.levels[key])
            assert column.levels is not None
            values[factor], levels[key] = column.values, column.levels
            unused = column.levels[np.bincount(column.values, minlength=len(column.levels)) == 0]
            if self.levels is not None:
                unused = unused[unused.isin(self.empty.get(key, ()))]
            if len(unused):
                empty[key] = unused
        if self.levels is not None and not self.empty:
            return values, self
        return values, replace(self, levels=levels, empty=empty)

    def _numbers_or_labels(
        self, factor: Factor, columns: Mapping[str, Column], size: int, place: Place
    ) -> Array | Column:
        """A matrix, or for a category a column of codes."""
        if factor.column is not None:
            column = columns[factor.column]
            if column.levels is None:
                return column.values[:, None]
            # A column of numbers stays one where it is not inside C(), if elsewhere it is.
            if self._is_category(factor, by_looks=column.levels.dtype.kind not in "biuf"):
                return column
        value = self.evaluate(factor, columns)
        name = next(iter(factor.columns), factor.name)
        if isinstance(value, Basis):
            return value.values
        if not self._is_category(factor, by_looks=is_text(value)):
            return numbers(np.broadcast_to(value, size), factor.name, place).values[:, None]
        category = value if isinstance(value, Category) else Category(value)
        column = labels(category.values, name, place)
        column.require(
            column.values >= 0, f"the formula's {show(factor.name)} gives no label there."
        )
        if category.levels is None:
            return column
        return _recoded(column, declared(category.levels, f"levels= in {show(factor.name)}"))

    def _is_category(self, factor: Factor, by_looks: bool) -> bool:
        return by_looks if self.levels is None else factor.key in self.levels

    @cached_property
    def layout(self) -> Layout:
        codings = {factor: self._coding(factor) for factor in self.factors}
        return Layout(self.formula.terms, codings, self.has_intercept)

    def _coding(self, factor: Factor) -> Coding:
        """A computed factor shows its contrasts, or its columns' labels, even on no rows."""
        assert self.levels is not None
        value = None
        if factor.column is None:
            value = self.evaluate(factor, {name: self._no_rows(name) for name in factor.columns})
        if isinstance(value, Basis):
            return Coding(factor, value.labels, value.spans_intercept)
        if factor.key not in self.levels:
            return Coding(factor)
        levels = self.levels[factor.key]
        options = value if isinstance(value, Category) else Category(None)
        empty = frozenset(np.flatnonzero(levels.isin(self.empty.get(factor.key, ()))).tolist())
        return Coding(
            factor, levels.tolist(), options.spans_intercept, True, options.contrasts, empty
        )

    def _no_rows(self, name: str) -> Column:
        if not self.holds_labels(name):
            return Column(name, np.zeros(0), Place())
        return Column(name, np.zeros(0, np.intp), Place(), pd.Index([], dtype=object))

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the model's columns."""
        return self.layout.features() if self.kept is None else self.kept

    def matrix(
        self, values: Mapping[Factor, Array], size: int, place: Place, as_cells: bool
    ) -> Column:
        """The model's columns without the intercept, or else the cells: see `Layout`."""
        layout = self.layout
        self.check_size(size, as_cells)
        X = layout.matrix(values, size, as_cells)
        names = layout.cells() if as_cells else layout.features()
        if self.kept is not None:
            position = {name: j for j, name in enumerate(names)}
            X, names = X[:, [position[name] for name in self.kept]], self.kept
        return Column("X", X, place, None, names)

    def check_size(self, rows: float, as_cells: bool) -> None:
        """Refuse a design far larger than its data, for `rows` that are in memory at once."""
        width = self.layout.width(as_cells)
        if width <= len(self.factors):
            return
        way_out = "Use fewer terms, or pass a sparse X."
        if self.levels:
            largest = max(self.factors, key=lambda f: len((self.levels or {}).get(f.key, ())))
            way_out = (
                f"{show(largest.name)} has {len(self.levels[largest.key]):,} levels: if it is an "
                "id, use by= or leave it out; otherwise pass a sparse X."
            )
        _check_matrix(rows, width, way_out)

    def joined(self, other: "Design") -> "Design":
        """The design of two parts of the data: it has the levels of both."""
        own, theirs = self.levels or {}, other.levels or {}
        mixed = [name for name, kind in self.kinds.items() if other.kinds.get(name, kind) != kind]
        mixed += [f.name for f in self.factors if (f.key in own) != (f.key in theirs)]
        if mixed:
            raise DataError(
                f"{listing(dict.fromkeys(mixed))} holds numbers in some parts of the data and text "
                "in others. Mend it or, if it is a category, read it as text with dtype= and "
                "mark it with C()."
            )
        if _plain(self.orders) != _plain(other.orders):
            raise DataError(
                f"The order of the levels of {listing({**self.orders, **other.orders})} differs "
                "between parts of the data. Give each part the same categories."
            )
        levels = {key: union(own[key], theirs[key]) for key in own}
        empty = {}
        for key, both in levels.items():
            used = both.isin(self._used(key)) | both.isin(other._used(key))
            if not used.all():
                empty[key] = both[~used]
        return replace(self, levels=levels, empty=empty)

    def _used(self, key: str) -> list[Hashable]:
        levels = (self.levels or {})[key]
        return list(levels[~levels.isin(self.empty.get(key, ()))])

    def agrees_with(self, other: "Design") -> bool:
        """Whether columns of the same name mean the same in both."""
        learnt, theirs = (
            [_plain(part) for part in (design.levels or {}, design.orders, design.state)]
            for design in (self, other)
        )
        meanings = {factor.name: factor for factor in self.factors}
        same_factors = all(meanings.get(factor.name, factor) == factor for factor in other.factors)
        return learnt == theirs and same_factors and self.kept == other.kept


def _check_matrix(rows: float, width: int, way_out: str) -> None:
    what = f"The formula's {rows:,.0f} rows by {width:,} columns"
    in_parts = " The rows can also come in chunks." if SOLVER_COPIES * width**2 <= MAX_CELLS else ""
    check_size(max(rows, NAME_CELLS) * float(width), what, way_out + in_parts)
    check_size(SOLVER_COPIES * min(rows, width) * width, f"Solving for {width:,} columns", way_out)


def _has_transform(factor: Factor) -> bool:
    return any(function_of(node) in functions.TRANSFORMS for node in ast.walk(factor.tree))


def _recoded(column: Column, known: pd.Index) -> Column:
    """The column's codes into the `known` levels. A row with another level is refused."""
    assert column.levels is not None
    codes = positions(known, column.levels)[column.values]
    column.require(codes >= 0, f"the fit has no such level. It knows {listing(known)}.")
    return replace(column, values=codes, levels=known)


def _plain(value: Any) -> Any:
    """Levels or a transform's state in plain lists and numbers, which can be compared."""
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    return value.tolist() if isinstance(value, pd.Index) else np.asarray(value).tolist()
