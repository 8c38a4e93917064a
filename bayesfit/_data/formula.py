"""Formulas. formulaic parses and encodes; this checks values and freezes what is learnt."""

import ast
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place, as_array, numbers
from bayesfit._data.labels import drop_vanished_levels, labels, positions
from bayesfit._errors import DataError, ModelError, check_size, listing, show
from bayesfit._numeric import Array

_NUMBER_LIKE = re.compile(
    r"\s*[-+\u2212(]?[$\u20ac\u00a3]?\d*[\d.,\s']*\d([eE][-+]?\d+)?\s?[%)]?\s*"
)
_MODULES = ("np", "contr")


def syntax(expression: str) -> tuple[ast.Expression, dict[str, str]]:
    """A Python factor's tree as formulaic sees it, and the `quoted names` behind its aliases."""
    from formulaic.utils.code import sanitize_variable_names

    quoted: dict[str, str] = {}
    plain = sanitize_variable_names(expression, {}, quoted, template="_quoted_{}")
    return ast.parse(plain, mode="eval"), quoted


def _variables(factor: Any) -> dict[str, bool]:
    """The columns that a factor reads, and for each whether it is marked with C()."""
    if factor.eval_method.value != "python":
        return {factor.expr: False} if factor.eval_method.value == "lookup" else {}
    tree, quoted = syntax(factor.expr)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    called = [(getattr(call.func, "id", ""), call.args) for call in calls]
    functions += [node for name, args in called if name == "C" for node in args[1:]]
    marked = [args[0] for name, args in called if name == "C" and args]
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in functions and node.id not in _MODULES:
            found[quoted.get(node.id, node.id)] = node in marked
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Q":
            found[ast.literal_eval(node.args[0])] = node in marked
    return found


@dataclass(frozen=True, eq=False)
class Design:
    """A formula with the category levels and transform state that its first data gave it."""

    text: str
    intercept: bool = True
    available: tuple[str, ...] = ()
    """The columns that `.` stands for."""
    levels: Mapping[str, pd.Index] | None = None
    state: Mapping[str, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_parsed"}

    @cached_property
    def _parsed(self) -> Any:
        import formulaic

        try:
            context = {"__formulaic_variables_available__": list(self.available)}
            parsed: Any = formulaic.Formula(self.text, _context=context)
            (response,) = [factor for term in parsed.lhs for factor in term.factors]
            return response, [list(term.factors) for term in parsed.rhs]
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            raise ModelError(f"The formula {show(self.text)} cannot be read: {error}") from None
        except (AttributeError, ValueError):
            raise ModelError(
                f"A formula has one response, then ~, then the terms, as in 'y ~ a + b'; "
                f"{show(self.text)} does not."
            ) from None

    @property
    def response(self) -> Any:
        return self._parsed[0]

    @property
    def _terms(self) -> list[list[Any]]:
        return [term for term in self._parsed[1] if [f.expr for f in term] != ["1"]]

    @property
    def has_intercept(self) -> bool:
        return self.intercept and len(self._terms) < len(self._parsed[1])

    @property
    def factors(self) -> list[Any]:
        return list({f.expr: f for term in self._terms for f in term}.values())

    def variables(self, with_response: bool) -> dict[str, bool]:
        """The columns to read, and for each whether it is marked as a category."""
        factors = self.factors
        if with_response and self.response.eval_method.value == "python":
            factors.append(self.response)
        found: dict[str, bool] = {}
        for factor in factors:
            for name, marked in _variables(factor).items():
                found[name] = found.get(name, False) or marked or name in (self.levels or ())
        return found

    def agrees_with(self, other: "Design") -> bool:
        """Whether columns of the same name mean the same in both."""
        own, theirs = (
            {expr: list(found) for expr, found in (d.levels or {}).items()} for d in (self, other)
        )
        responses = [design.response for design in (self, other)]
        transformed = any(response.eval_method.value == "python" for response in responses)
        same_response = not transformed or responses[0].expr == responses[1].expr
        return same_response and own == theirs and _bare(self.state) == _bare(other.state)

    def evaluate(self, factor: Any, frame: pd.DataFrame, state: dict[str, Any]) -> Any:
        from formulaic.transforms import TRANSFORMS
        from formulaic.utils.layered_mapping import LayeredMapping
        from formulaic.utils.stateful_transforms import stateful_eval

        if factor.eval_method.value == "lookup":
            return frame[factor.expr]
        names = {**TRANSFORMS, "C": _category, "Q": frame.__getitem__}
        try:
            return stateful_eval(factor.expr, LayeredMapping(dict(frame), names), None, state, None)
        except Exception as error:
            raise DataError(
                f"The formula's {show(factor.expr)} cannot be computed: {error}"
            ) from error

    def learn(self, frame: pd.DataFrame, frequency: Array | None, place: Place) -> "Design":
        """Freeze the levels, and the state of transforms such as center() and bs()."""
        state: dict[str, Any] = {}
        factors = [*self.factors, *[self.response] * (self.response.eval_method.value == "python")]
        values = {factor.expr: self.evaluate(factor, frame, state) for factor in factors}
        levels = {
            factor.expr: _levels(factor, values[factor.expr], place).levels
            for factor in self.factors
            if _is_category(values[factor.expr])
        }
        if any(state.values()) and frequency is not None:
            way_out = "Compute center(), bs() and the like as columns before fitting."
            check_size(10 * frequency.sum() * frame.shape[1], "Repeating the rows", way_out)
            repeated = frame.iloc[np.repeat(np.arange(len(frame)), frequency.astype(np.intp))]
            return replace(self.learn(repeated.reset_index(drop=True), None, place), levels=levels)
        for factor in factors:
            if len(frame) > 1 and factor.eval_method.value == "python":
                self._require_row_by_row(factor, frame, state, values[factor.expr])
        return replace(self, levels=levels, state={k: v for k, v in state.items() if v})

    def _require_row_by_row(self, factor: Any, frame: pd.DataFrame, state: Any, whole: Any) -> None:
        """Refuse the likes of I(x - x.mean()), which new rows would silently recompute."""
        for row in {0, len(frame) // 2, len(frame) - 1}:
            alone = self.evaluate(factor, frame.iloc[[row]].reset_index(drop=True), deepcopy(state))
            found, expected = _cells(alone)[0], _cells(whole)[row]
            if found.dtype.kind == "f" and np.allclose(
                found, expected, 1e-9, 1e-12, equal_nan=True
            ):
                continue
            if found.tolist() != expected.tolist():
                raise ModelError(
                    f"The formula's {show(factor.expr)} depends on other rows, so it would change "
                    "in predict and update. Use center(), scale(), poly() or bs(), which remember "
                    "the first data, or compute it as a column."
                )

    def matrix(self, frame: pd.DataFrame, place: Place, every_level: bool = False) -> Column:
        """The design matrix without an intercept; with `every_level`, no level is left out."""
        from formulaic import ModelSpec, SimpleFormula
        from formulaic.parser.types import Factor, Term

        assert self.levels is not None
        state = deepcopy(dict(self.state))
        values = {f.expr: self.evaluate(f, frame, state) for f in self.factors}
        for factor in self.factors:
            values[factor.expr] = self._checked(factor, values[factor.expr], place)
            if every_level and "Treatment(" in factor.expr.replace("contr.t", "T"):
                values[factor.expr] = _category(values[factor.expr])  # its base may come later
        self._check_size(len(frame))
        terms = [Term([Factor(f.expr, eval_method="lookup") for f in term]) for term in self._terms]
        ones = [Term([Factor("1", eval_method="literal")])] * self.has_intercept
        spec = ModelSpec(
            formula=SimpleFormula(ones + terms),
            ensure_full_rank=not every_level,
            na_action="ignore",
            output="numpy",
            encoder_state={
                expr: (Factor.Kind.CATEGORICAL, {"categories": levels.tolist()})
                for expr, levels in self.levels.items()
            },
        )
        try:
            encoded = spec.get_model_matrix(pd.DataFrame(index=frame.index), context=values)
        except (ValueError, TypeError) as error:
            raise DataError(f"The formula {show(self.text)} cannot be encoded: {error}") from error
        assert encoded.model_spec is not None
        headers = tuple(encoded.model_spec.column_names[len(ones) :])
        column = Column("X", np.asarray(encoded, dtype=float)[:, len(ones) :], place, None, headers)
        column.gaps("the formula gives no number there. Mend the row or the transform.")
        return column

    def _checked(self, factor: Any, value: Any, place: Place) -> Any:
        assert self.levels is not None
        if factor.expr not in self.levels:
            return numbers(value, factor.expr, place).values if _is_category(value) else value
        known, found = self.levels[factor.expr], _levels(factor, value, place, declared=False)
        found.require(
            np.append(positions(known, found.levels) >= 0, False)[found.values],
            f"the fit has no such level. It knows {listing(known)}.",
        )
        if hasattr(value, "__formulaic_metadata__"):
            return value
        return _category(value)

    def _check_size(self, rows: int) -> None:
        sizes = {expr: len(levels) for expr, levels in (self.levels or {}).items()}
        if sizes:
            width = sum(np.prod([sizes.get(f.expr, 1.0) for f in term]) for term in self._terms)
            largest = max(sizes, key=sizes.__getitem__)
            check_size(
                max(rows, sizes[largest]) * width,
                f"The formula's {rows:,} rows by {width:,.0f} columns",
                f"{show(largest)} has {sizes[largest]:,} levels: if it is an id, use by= or leave "
                "it out; otherwise pass a sparse X, or the data in chunks.",
            )


def variable(raw: Any, name: str, place: Place, is_category: bool) -> Column:
    """A column that a formula reads: numbers, unless it is declared or plainly made of labels."""
    if is_category or isinstance(getattr(raw, "dtype", None), pd.CategoricalDtype):
        return labels(raw, name, place)
    if (raw if hasattr(raw, "dtype") else as_array(raw, name)).dtype.kind in "OUST":
        column = labels(raw, name, place)
        assert column.levels is not None
        numeric = [not isinstance(v, str) or _NUMBER_LIKE.fullmatch(v) for v in column.levels]
        if 2 * sum(map(bool, numeric)) < len(numeric) + (len(numeric) == 2):
            return column
    return numbers(raw, name, place)


def as_series(column: Column) -> pd.Series:
    if column.levels is None:
        return pd.Series(column.values, copy=False)
    if isinstance(column.levels, pd.CategoricalIndex):
        return pd.Series(pd.Categorical.from_codes(column.values, column.levels.tolist()))
    # A numeric column that is also marked with C() still has to do arithmetic in float64.
    small = column.levels.dtype.kind == "i" and (abs(column.levels) < 2**53).all()
    return pd.Series((column.levels.astype(float) if small else column.levels)[column.values])


def _category(values: Any, *arguments: Any, **options: Any) -> Any:
    """formulaic's C(), on plain labels."""
    from formulaic.transforms import C

    column = labels(pd.Series(getattr(values, "__wrapped__", values)), "C", Place())
    assert column.levels is not None
    levels = pd.Index([*column.levels, None], dtype=object, tupleize_cols=False)
    marked = C(pd.Series(levels[column.values], dtype=object), *arguments, **options)
    given = options.get("levels")
    marked._self_levels = column.levels if given is None else pd.CategoricalIndex(given, given)
    return marked


def _is_category(value: Any) -> bool:
    if hasattr(value, "_self_levels"):
        return True
    return np.ndim(value) == 1 and hasattr(value, "dtype") and value.dtype.kind == "O"


def _levels(factor: Any, value: Any, place: Place, declared: bool = True) -> Column:
    name = next(iter(_variables(factor)), factor.expr)
    column = labels(pd.Series(getattr(value, "__wrapped__", value)), name, place)
    if declared:
        return replace(column, levels=getattr(value, "_self_levels", column.levels))
    return drop_vanished_levels(column) if (column.values >= 0).all() else column


def _cells(value: Any) -> Array:
    """A factor's value as rows by columns."""
    value = getattr(value, "__wrapped__", value)
    cells = np.column_stack(list(value.values())) if isinstance(value, dict) else np.asarray(value)
    return cells.reshape(len(cells), -1)


def _bare(state: Any) -> Any:
    """A transform's state in plain lists and numbers, which can be compared."""
    if isinstance(state, Mapping):
        return {key: _bare(value) for key, value in state.items()}
    return np.asarray(state).tolist()
