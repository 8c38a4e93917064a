"""How a fit reads rows. The first reading fixes the names, and later ones follow it."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesfit._data import source
from bayesfit._data.batch import Batch
from bayesfit._data.column import Column, Place, numbers, table
from bayesfit._data.formula import Design, as_series, variable
from bayesfit._data.labels import binary, drop_vanished_levels, group_keys, labels, slots
from bayesfit._errors import DataError, ModelError, listing, show

ROLES = ("y", "X", "trials", "exposure", "censored", "frequency", "by")
Response = Literal["number", "binary", "label", "table"]
_MISSING = "the value is missing. Fill it in, or pass missing='drop' to leave such rows out."


@dataclass(frozen=True, eq=False)
class Schema:
    """What a likelihood expects of y, and what the first fit learnt about its inputs."""

    response: Response
    success: Hashable | None = None
    missing: str = "raise"
    roles: Mapping[str, Any] = field(default_factory=dict)
    """For each input given, its column name or names, or its one value, or else None."""
    design: Design | None = None
    features: tuple[Hashable, ...] | None = None
    named: bool = False
    """Whether X came with column names."""
    whole_frequency: bool = True
    counted: Hashable | None = None
    """The label that was taken for success without being named."""
    template: pd.DataFrame | None = None
    """The formula's variables without any rows, while its levels are still open."""

    def for_columns(self, data: Any) -> "Schema":
        """The schema in which a formula's `.` stands for this frame's columns."""
        design = self.design
        if design is None or design.available or design.levels is not None or data is None:
            return self
        if not re.search(r"(?<![\w.)])\.(?!\w)", design.text):
            return self
        return replace(self, design=replace(design, available=tuple(map(str, data))))

    def read(
        self, inputs: Mapping[str, Any], data: Any, start: int = 0, every_level: bool = False
    ) -> tuple[Batch, "Schema"]:
        """Check and convert the inputs. A role that maps to None is taken as remembered."""
        data = source.as_frame(data)
        if self.design and data is None and isinstance(inputs.get("X"), pd.DataFrame | Mapping):
            data, inputs = inputs["X"], {**inputs, "X": None}
        found, roles = self._find(inputs, data)
        size, index = source.align(
            (key if isinstance(raw, dict) else name, part)
            for _, name, raw in found
            for key, part in (raw.items() if isinstance(raw, dict) else [(None, raw)])
            if not np.isscalar(part)
        )
        if data is not None and not found:
            size, index = source.length(data), getattr(data, "index", None)
        place = Place(index, start)
        read = [role for role, _, _ in found]
        # Where a group costs only a few numbers, spare ones cost less than renumbering the rows.
        light = self.response in ("number", "binary") and not {"X", "variable", "folds"} & {*read}
        columns = [
            (role, slots(raw, name, place))
            if role == "by" and light and read.count("by") == 1
            else (role, self._convert(role, name, raw, size, place))
            for role, name, raw in found
        ]
        columns, place, dropped, blank = self._complete(columns, place, data, size)
        by_role = {role: column for role, column in columns if role not in ("by", "variable")}
        if "frequency" in by_role:
            frequency = by_role["frequency"]
            if self.whole_frequency:
                frequency.counts("a frequency")
            frequency.require(frequency.values >= 0, "a weight cannot be negative.")
        size = size if place.kept is None else len(place.kept)
        design, template = self.design, None
        if design:
            variables = {c.name: as_series(c) for role, c in columns if role == "variable"}
            frame = pd.DataFrame(variables, index=pd.RangeIndex(size), copy=False)
            if design.levels is None:
                weights = by_role["frequency"].values if "frequency" in by_role else None
                design = design.learn(frame, weights, place)
            if every_level and design.state:
                raise ModelError(
                    f"The formula's {listing(design.state)} depends on all the data, which is "
                    "never in one place. Compute it as a column, or fit a first part and update "
                    "with the rest."
                )
            template = frame.iloc[:0].copy() if every_level and size else None
            by_role["X"] = design.matrix(frame, place, every_level)
            if "y" in inputs and "y" not in by_role:
                y = design.evaluate(design.response, frame, dict(design.state))
                by_role["y"] = self._convert("y", design.response.expr, np.asarray(y), size, place)
                by_role["y"].gaps("the formula gives no number there.")
        named = self.named
        if "X" in by_role and not design:
            named = named if self.features is not None else by_role["X"].headers is not None
            by_role["X"] = self._name_features(by_role["X"])
        keys = [column for role, column in columns if role == "by"]
        codes, groups = group_keys(keys) if keys else (None, None)
        batch = Batch(size, place, by_role, codes, groups, dropped, blank)
        features = batch.features if "X" in by_role else None
        learnt = Schema(
            self.response, self.success, self.missing, self.roles or roles, design, features,
            named, self.whole_frequency, by_role["y"].success if "y" in by_role else None, template,
        )  # fmt: skip
        return batch, learnt

    def _find(
        self, inputs: Mapping[str, Any], data: Any
    ) -> tuple[list[tuple[str, Hashable, Any]], dict[str, Any]]:
        """Each input as (role, name, values), and what to remember of each role."""
        found: list[tuple[str, Hashable, Any]] = []
        roles: dict[str, Any] = {}
        if self.design:
            if data is None or inputs.get("X") is not None or inputs.get("y") is not None:
                raise ModelError("A formula reads its columns from data=, in place of y and X.")
            for name in self.design.variables(with_response="y" in inputs):
                found.append(("variable", name, source.lookup(data, name)))
            if "y" in inputs and self.design.response.eval_method.value == "lookup":
                name = self.design.response.expr
                found.append(("y", name, source.lookup(data, name)))
        for role, value in inputs.items():
            if self.design and role in ("y", "X"):
                continue
            if value is None:
                value = self._remembered(role, data)
            elif self.roles and role in ("by", "X") and role not in self.roles:
                raise ModelError(f"The first fit had no {role}=, so this call cannot have one.")
            if value is not None:
                roles[role], value = self._resolve(role, value, data)
                found += self._entries(role, roles[role], value)
        return found, roles

    def _remembered(self, role: str, data: Any) -> Any:
        value = self.roles.get(role)
        if role == "X" and self.named and self.features:
            value = list(self.features) if value is None else value
        if value is not None and (data is not None or isinstance(value, float)):
            return value
        if role in self.roles and role not in ("frequency", "censored"):
            by_name = "" if value is None else f", or data= with the column {show(value)}"
            raise ModelError(f"The first fit had {role}=, so pass it here too{by_name}.")
        return None

    def _resolve(self, role: str, value: Any, data: Any) -> tuple[Any, Any]:
        """What to remember of an input, and its values."""
        if role in ("trials", "exposure", "frequency") and isinstance(
            value, int | float | np.number
        ):
            return float(value), float(value)
        if role == "y" and data is None and isinstance(value, int | float | np.number):
            return None, [value]
        if hasattr(value, "to_delayed"):
            raise DataError(f"Pass the Dask DataFrame as data=, and name its columns in {role}=.")
        if source.is_name(value, data):
            if data is None:
                raise DataError(f"{role}={show(value)} names a column, so pass data= as well.")
            column = source.lookup(data, value)
            return value, {value: column} if self._is_table(role) else column
        if source.are_names(value, data) and (role == "by" or self._is_table(role)):
            if len(set(value)) < len(value):
                raise DataError(f"{role}= names a column twice: {listing(value, 30)}.")
            return list(value), {name: source.lookup(data, name) for name in value}
        if (
            not hasattr(value, "__len__")
            and hasattr(value, "__iter__")
            and not hasattr(value, "shape")
        ):
            value = list(value)
        if hasattr(value, "columns") and not isinstance(value, pd.DataFrame):
            value = source.as_frame(value)
        return None, value

    def _is_table(self, role: str) -> bool:
        return role == "X" or (role == "y" and self.response == "table")

    def _entries(self, role: str, name: Any, value: Any) -> list[tuple[str, Hashable, Any]]:
        if role == "by":
            if isinstance(value, list) and value and isinstance(value[0], pd.Series | np.ndarray):
                value = {getattr(v, "name", None) or f"group{j}": v for j, v in enumerate(value)}
            if isinstance(value, dict | pd.DataFrame):
                return [(role, key, column) for key, column in value.items()]
        if self._is_table(role):
            return [(role, role, self._as_rows(role, value))]
        if isinstance(value, Mapping | set):
            raise DataError(f"{role}= takes one value for each row, not a {type(value).__name__}.")
        if name is None or isinstance(name, float):
            name = getattr(value, "name", None)
        return [(role, ("group" if role == "by" else role) if name is None else name, value)]

    def _as_rows(self, role: str, value: Any) -> Any:
        """A table's input, with one row that was given on its own made a table too."""
        if role == "y" and isinstance(value, pd.Series):
            value = value.to_dict()
        if isinstance(value, Mapping):
            value = {k: [v] if np.ndim(v) == 0 else v for k, v in value.items()}
        elif not isinstance(value, pd.DataFrame):
            width = len(self.features or ())
            if np.isscalar(value):
                return [[value]]
            flat = not hasattr(value, "tocsr") and len(value) > 0 and np.isscalar(next(iter(value)))
            if flat and (role == "y" or (width > 1 and len(value) == width)):
                by_name = isinstance(value, pd.Series) and self.named
                return self._as_rows(role, value.to_dict()) if by_name else [list(value)]
            return value
        if role == "X" and self.named and self.features:
            headers = {str(header): header for header in value}
            return {n: source.lookup(value, headers.get(str(n), n)) for n in self.features}
        if isinstance(value, pd.DataFrame) and not value.columns.is_unique:
            raise DataError(
                f"Two columns are named {listing(value.columns[value.columns.duplicated()])}."
            )
        return value

    def _convert(self, role: str, name: Any, raw: Any, size: int, place: Place) -> Column:
        if role == "variable":
            assert self.design
            return variable(raw, name, place, self.design.variables(True)[name])
        if self._is_table(role):
            return table(raw, name, place)
        if role in ("by", "folds") or (role == "y" and self.response == "label"):
            return labels(raw, name, place)
        if role == "censored" or (role == "y" and self.response == "binary"):
            return binary(raw, name, place, self.success if role == "y" else None)
        return numbers(np.full(size, raw) if isinstance(raw, float) else raw, name, place)

    def _complete(
        self, columns: list[tuple[str, Column]], place: Place, data: Any, size: int
    ) -> tuple[list[tuple[str, Column]], Place, int, int]:
        """The columns without incomplete rows, and how many were dropped or wholly blank."""
        gaps = [rows for _, column in columns if (rows := column.gaps(None)) is not None]
        unused = [c.values == 0 for role, c in columns if role == "frequency" and self.design]
        if not gaps and not unused:
            return columns, place, 0, 0
        incomplete = np.any([np.zeros(size, bool), *gaps], axis=0)
        blank = source.empty_rows(data, incomplete) & (self.missing != "never")
        if self.missing != "drop" and (incomplete != blank).any():
            filled = replace(place, kept=np.flatnonzero(~blank))
            advice = _MISSING if self.missing == "raise" else "the value is missing."
            for _, column in columns:
                column = column.subset(filled, ~blank)
                column.gaps(advice) if column.levels is None else column.require(
                    column.values >= 0, advice
                )
        keep = ~np.any([incomplete, *unused], axis=0)
        place = replace(place, kept=np.flatnonzero(keep))
        columns = [(role, drop_vanished_levels(c.subset(place, keep))) for role, c in columns]
        return columns, place, int(incomplete.sum() - blank.sum()), int(blank.sum())

    def _name_features(self, X: Column) -> Column:
        width = X.values.shape[1]
        if self.features is None:
            return replace(X, headers=tuple(map(str, X.headers)) if X.headers else _numbered(width))
        if X.values.shape[0] == 0:
            X = replace(X, values=np.empty((0, len(self.features))))
        elif width != len(self.features):
            raise DataError(
                f"X has {width} columns, but the fit has {len(self.features)}: "
                f"{listing(self.features)}."
            )
        return replace(X, headers=self.features)


@lru_cache(maxsize=1)
def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))
