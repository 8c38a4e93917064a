"""How a fit reads rows. The first reading fixes the names, and later ones follow it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesfit._data import tables
from bayesfit._data.batch import Batch
from bayesfit._data.column import LARGEST, Column, Place, numbers, table
from bayesfit._data.formula.design import Design
from bayesfit._data.formula.values import Basis, Category
from bayesfit._data.frames import Frame, as_frame, is_frame
from bayesfit._data.inputs import Input, Keys, align, key_order, remembered, resolve
from bayesfit._data.labels import binary, drop_vanished_levels, group_keys, labels, slots
from bayesfit._errors import DataError, ModelError, listing

Response = Literal["number", "positive", "binary", "label", "table"]
"""A "positive" y is only ever used through its log, so it may be of any size."""
MEASURED = ("number", "table")
"""The responses to which the limits on a value's size apply."""
Purpose = Literal["fit", "fit a part", "predict"]
_MISSING = "the value is missing. Fill it in, or pass missing='drop' to leave such rows out."


@dataclass(frozen=True, eq=False)
class Schema:
    """What a likelihood expects of y, and what the first fit learnt about its inputs."""

    response: Response
    success: Hashable | None = None
    missing: str = "raise"
    roles: Mapping[str, Any] = field(default_factory=dict)
    """For each input that was given, its column's name or names, or None if it was values."""
    keys: Keys = ()
    series: Mapping[str, str] = field(default_factory=dict)
    """By role, the name of the one column or Series that was given. `merge` compares them."""
    design: Design | None = None
    features: tuple[Hashable, ...] | None = None
    named: bool = False
    """Whether X came with column names."""
    whole_frequency: bool = True
    counted: Hashable | None = None
    """The label that was taken for success without being named."""

    @property
    def is_learnt(self) -> bool:
        return bool(self.roles)

    @property
    def response_name(self) -> Hashable | None:
        """The column or expression that y is, if it was named."""
        return self.design.response.name if self.design else self.roles.get("y")

    def bound_to(self, inputs: Mapping[str, Any], data: Frame | None) -> "Schema":
        """The schema whose formula has been matched to this frame's columns."""
        if self.design is None or self.design.dot is not None or data is None:
            return self
        found, _ = self._find_inputs(_beside_formula(inputs), data)
        taken = [name for given in found for name in given.sources]
        return replace(self, design=self.design.bound_to(data.headers, taken))

    def columns_needed(self, inputs: Mapping[str, Any], data: Frame) -> list[Hashable]:
        names = [name for found in self._find(inputs, data)[0] for name in found.sources]
        return list(dict.fromkeys(map(data.headers.find, names)))

    def read(
        self, inputs: Mapping[str, Any], data: Any, purpose: Purpose, start: int = 0
    ) -> tuple[Batch, "Schema"]:
        """Check and convert the inputs. A role that maps to None is taken as remembered.

        The schema that comes back has learnt from them. `start` rows came before these.
        """
        if self.design and data is None and is_frame(inputs.get("X")):
            data, inputs = inputs["X"], {**inputs, "X": None}
        frame = None if data is None else as_frame(data)
        schema = self.bound_to(inputs, frame)
        found, roles = schema._find(inputs, frame)
        size, index = align(found)
        if size is None:
            size, index = (0, None) if frame is None else (len(frame), frame.index)
        place = Place(index, start)
        columns = schema._converted(found, size, place)
        columns, place, dropped, blank = schema._complete(columns, place, frame, size, purpose)
        size = size if place.kept is None else len(place.kept)

        by_role = {role: column for role, column in columns if role not in ("by", "variable")}
        if "frequency" in by_role:
            schema._check_frequency(by_role["frequency"])
        if schema.design:
            variables = {str(c.name): c for role, c in columns if role == "variable"}
            schema = schema._apply_formula(variables, by_role, size, place, purpose, "y" in inputs)
        elif "X" in by_role:
            schema, by_role["X"] = schema._name_features(by_role["X"])
        keys = [column for role, column in columns if role == "by"]
        codes, groups = group_keys(keys) if keys else (None, None)
        batch = Batch(size, place, by_role, codes, groups, dropped, blank)
        if self.is_learnt:
            return batch, replace(schema, roles={**roles, **self.roles})
        if purpose == "fit":
            self._require_sizes(by_role)
        return batch, schema._remembering(found, roles, batch)

    def _require_sizes(self, by_role: Mapping[str, Column]) -> None:
        measured = ("X", "exposure", "y") if self.response in MEASURED else ("X", "exposure")
        for role in measured:
            if role in by_role:
                by_role[role].require_size()

    def _remembering(
        self, found: Sequence[Input], roles: Mapping[str, Any], batch: Batch
    ) -> "Schema":
        """With the names that the first data came under."""
        keys = tuple(key.source for key in found if key.role == "by")
        series = {
            role: str(name)
            for role, name, _, sources in found
            if sources == (name,) and role in roles and role != "by"
        }
        return replace(self, roles=roles, keys=keys, series=series, counted=batch.y.success)

    def _find(
        self, inputs: Mapping[str, Any], data: Frame | None
    ) -> tuple[list[Input], dict[str, Any]]:
        """Each input's values, and what to remember of each role."""
        if self.design is None:
            return self._find_inputs(inputs, data)
        if data is None or inputs.get("X") is not None or inputs.get("y") is not None:
            raise ModelError("A formula reads its columns from data=, in place of y and X.")
        wanted = [("variable", name) for name in self.design.variables("y" in inputs)]
        if "y" in inputs and self.design.response.column is not None:
            wanted.append(("y", self.design.response.column))
        found, roles = self._find_inputs(_beside_formula(inputs), data)
        variables = [Input(role, name, data.column(name), (name,)) for role, name in wanted]
        return variables + found, {"y": None, **roles}

    def _find_inputs(
        self, inputs: Mapping[str, Any], data: Frame | None
    ) -> tuple[list[Input], dict[str, Any]]:
        found: list[Input] = []
        roles: dict[str, Any] = {}
        for role, value in inputs.items():
            if value is None:
                # Named columns are looked for in the data, even if they first came as a frame.
                known = {"X": list(self.features or ())} if self.named else {}
                value = remembered(role, {**self.roles, **known}, data)
            elif self.is_learnt and role in ("by", "X") and role not in self.roles:
                raise ModelError(f"The first fit had no {role}=, so this call cannot have one.")
            if value is None:
                continue
            roles[role], own = resolve(role, value, data, self._is_table(role))
            if self._is_table(role):
                own = [tables.as_table(own[0], self.features, self.named)]
            found += self._in_key_order(own) if role == "by" else own
        if not self.is_learnt:
            tables.refuse_response_in_X(found)
        return found, roles

    def _in_key_order(self, keys: list[Input]) -> list[Input]:
        names = [key.name for key in keys]
        if len(set(names)) < len(names):
            raise DataError(f"Two keys of by= have the same name: {listing(names)}. Rename one.")
        if not self.is_learnt:
            return keys
        order = key_order(self.keys, [key.source for key in keys])
        # Under the first fit's names, so that nothing later can pair them in another way.
        return [
            keys[j]._replace(name=keys[j].name if name is None else name)
            for j, name in zip(order, self.keys)
        ]

    def _is_table(self, role: str) -> bool:
        return role == "X" or (role == "y" and self.response == "table")

    def _converted(
        self, found: Sequence[Input], size: int, place: Place
    ) -> list[tuple[str, Column]]:
        roles = [role for role, *_ in found]
        # Where a group costs only a few numbers, spare ones cost less than renumbering the rows.
        wide_y = self.response in ("label", "table")
        light = not wide_y and {"X", "variable", "folds"}.isdisjoint(roles)
        columns = []
        for role, name, raw, _ in found:
            if role == "by" and light and roles.count("by") == 1:
                columns.append((role, slots(raw, name, place)))
            else:
                values = np.full(size, raw) if isinstance(raw, float) else raw
                columns.append((role, self._convert(role, name, values, place)))
        return columns

    def _convert(self, role: str, name: Hashable, raw: Any, place: Place) -> Column:
        if role == "variable":
            assert self.design
            return self.design.read_variable(raw, str(name), place)
        if self._is_table(role):
            return table(raw, name, place, predictor=role == "X" and not self.is_learnt)
        if role == "y" and self.response == "label":
            tables.refuse_counts(raw)
            return labels(raw, name, place)
        if role in ("by", "folds"):
            return labels(raw, name, place)
        if role == "censored" or (role == "y" and self.response == "binary"):
            return binary(raw, name, place, self.success if role == "y" else None)
        return numbers(raw, name, place)

    def _complete(
        self, columns: list[tuple[str, Column]], place: Place, data: Frame | None, size: int,
        purpose: Purpose,
    ) -> tuple[list[tuple[str, Column]], Place, int, int]:  # fmt: skip
        """The columns without incomplete rows, and how many were dropped or wholly blank."""
        by_column = (column.gaps(None, self._size_limit(role)) for role, column in columns)
        gaps = [rows for rows in by_column if rows is not None]
        # A row that occurs no times must not give a formula a level or a knot.
        absent = [c.values == 0 for role, c in columns if role == "frequency" and self.design]
        if not gaps and not absent:
            return columns, place, 0, 0
        incomplete = np.any([np.zeros(size, bool), *gaps], axis=0)
        predicting = purpose == "predict"
        blank = np.zeros(size, bool) if data is None or predicting else data.blank_rows(incomplete)
        if (predicting or self.missing != "drop") and (incomplete != blank).any():
            filled = replace(place, kept=np.flatnonzero(~blank))
            advice = "the value is missing." if predicting else _MISSING
            for role, column in columns:
                column.subset(filled, ~blank).gaps(advice, self._size_limit(role))
        keep = ~np.any([incomplete, *absent], axis=0)
        place = replace(place, kept=np.flatnonzero(keep))
        columns = [(role, drop_vanished_levels(c.subset(place, keep))) for role, c in columns]
        return columns, place, int(incomplete.sum() - blank.sum()), int(blank.sum())

    def _size_limit(self, role: str) -> float:
        """A formula's variables are judged by what it makes of them, such as their logs."""
        unlimited = role == "variable" or (role, self.response) == ("y", "positive")
        return np.inf if unlimited else LARGEST

    def _check_frequency(self, frequency: Column) -> None:
        if self.whole_frequency:
            frequency.counts("a frequency")
        frequency.require(frequency.values >= 0, "a weight cannot be negative.")

    def _apply_formula(
        self, variables: Mapping[str, Column], by_role: dict[str, Column], size: int, place: Place,
        purpose: Purpose, with_response: bool,
    ) -> "Schema":  # fmt: skip
        """Put the formula's X, and its y if that is computed, into `by_role`."""
        design = self.design
        assert design is not None
        growing = purpose == "fit a part" and not self.is_learnt
        if not self.is_learnt:
            frequency = by_role["frequency"].values if "frequency" in by_role else None
            design = design.learn(variables, size, frequency)
        if growing and design.state:
            raise ModelError(
                f"The formula's {listing(design.transforms)} depends on all the data, which is "
                "never in one place. Compute it as a column, or fit a first part and update "
                "with the rest."
            )
        values, seen = design.read(variables, size, place)
        if purpose == "predict":
            by_role["X"] = design.matrix(values, size, place, as_cells=False)
            seen = design
        elif growing or design.empty or seen.empty:
            by_role["X"] = seen.matrix(values, size, place, as_cells=True)
        else:
            X = seen.matrix(values, size, place, as_cells=False)
            by_role["X"] = replace(X, headers=self.features or X.headers)
        if with_response and "y" not in by_role:
            y = design.evaluate(design.response, variables)
            y = y.values if isinstance(y, Basis | Category) else y
            y = y.array if isinstance(y, pd.Series) else y
            by_role["y"] = self._convert("y", design.response.name, y, place)
            by_role["y"].gaps("the formula gives no value there.", self._size_limit("y"))
        return replace(self, design=seen) if growing else self.with_design(seen)

    def with_design(self, design: Design) -> "Schema":
        """Its coefficients' names can change when an empty level gets rows."""
        renamed = self.features is None or (self.design is not None and self.design.empty)
        return replace(self, design=design, features=design.features if renamed else self.features)

    def _name_features(self, X: Column) -> tuple["Schema", Column]:
        width = X.values.shape[1]
        if self.features is None:
            features = tables.feature_names(X)
            schema = replace(self, features=features, named=X.headers is not None)
            return schema, replace(X, headers=features)
        if X.values.shape[0] == 0:
            X = replace(X, values=np.empty((0, len(self.features))))
        elif width != len(self.features):
            raise DataError(
                f"X has {width} columns, but the fit has {len(self.features)}: "
                f"{listing(self.features)}."
            )
        return self, replace(X, headers=self.features)


def _beside_formula(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs that a formula does not supply."""
    return {role: value for role, value in inputs.items() if role not in ("y", "X")}
