"""How a fit reads rows. The first reading fixes the names, and later ones follow it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bayesfit._data import tables
from bayesfit._data.batch import Batch
from bayesfit._data.column import LARGEST, SMALLEST, Column
from bayesfit._data.converting import Converted, convert, convert_inputs
from bayesfit._data.finding import Found, find_beside_formula, find_inputs
from bayesfit._data.frames import Frame, as_frame
from bayesfit._data.groups import group_keys
from bayesfit._data.inputs import Keys, formula_data
from bayesfit._data.levels import slot_labels, with_used_levels
from bayesfit._data.missing import complete_rows
from bayesfit._data.span import Span, span_of
from bayesfit._errors import DataError, ModelError, listing

if TYPE_CHECKING:  # only a fit with a formula loads that package
    from bayesfit._data.formula.design import Design

Response = Literal["number", "positive", "binary", "label", "table"]
"""What y holds. A "positive" y is only ever used through its log, so it may be of any size."""
MEASURED = ("number", "table")
"""The responses to which the limits on a value's size apply."""
Purpose = Literal["fit", "fit a part", "predict"]
"""Why rows are read. A part is a chunk or a Dask partition, and the others may bring new levels."""


@dataclass(frozen=True, eq=False)
class Schema:
    """What a likelihood expects of y, and what the first fit learnt about its inputs.

    Saved files hold these fields under these names.
    """

    response: Response
    success: Hashable | None = None
    """The label that the user named as a binary y's success."""
    missing: str = "raise"
    """Whether to "raise" an error at an incomplete row, or to "drop" it."""
    roles: Mapping[str, Any] = field(default_factory=dict)
    """For each input that was given, its column's name or names, or None if it was values."""
    keys: Keys = ()
    """The names of the keys of by=, in order."""
    series: Mapping[str, str] = field(default_factory=dict)
    """By role, the name of the one column or Series that was given. `merge` compares them."""
    design: "Design | None" = None
    """The formula, if there is one."""
    features: tuple[Hashable, ...] | None = None
    """The names of the columns of X."""
    named: bool = False
    """Whether X came with column names."""
    whole_frequency: bool = True
    """False if `frequency` holds weights, which need not be whole numbers."""
    counted: Hashable | None = None
    """The label that was taken for success without being named."""

    @property
    def is_learnt(self) -> bool:
        """Whether any data has been read."""
        return bool(self.roles)

    @property
    def has_group_terms(self) -> bool:
        """If so, the rows are grouped by all their keys, as if those were given as by=."""
        return self.design is not None and bool(self.design.keys)

    @property
    def response_name(self) -> Hashable | None:
        """The column or expression that y is, if it was named."""
        return self.design.response.name if self.design else self.roles.get("y")

    def is_table(self, role: str) -> bool:
        """Whether this input has several columns."""
        return role == "X" or (role == "y" and self.response == "table")

    def size_limit(self, role: str) -> float:
        """The largest value that this input may have."""
        if role == "variable":  # the limit is on what the formula makes of it, such as its log
            return np.inf
        if role == "y" and self.response == "positive":
            return np.inf
        return LARGEST

    def read(
        self, inputs: Mapping[str, Any], data: Any, purpose: Purpose, start: int = 0
    ) -> tuple[Batch, "Schema"]:
        """Check and convert the inputs, and give the schema that has learnt from them.

        `inputs` holds the user's arguments by role. One that is None is taken as the first fit
        had it, and one that is absent is not read. `start` rows came before these.
        """
        if self.design is not None:
            inputs, data = formula_data(inputs, data)
        frame = None if data is None else as_frame(data)
        schema = self.bound_to(inputs, frame)

        found = find_inputs(schema, inputs, frame)
        rows = convert_inputs(schema, found.inputs, frame, start)
        rows = complete_rows(schema, rows, frame, predicting=purpose == "predict")
        schema, columns = schema._model_columns(rows, purpose, with_response="y" in inputs)
        span = None if purpose == "predict" else schema._span(rows, columns)
        batch = _grouped(rows, columns, self.has_group_terms, span)

        if purpose == "fit" and not self.is_learnt:
            self._require_sizes(batch)
        return batch, schema._remembering(found, batch)

    def bound_to(self, inputs: Mapping[str, Any], data: Frame | None) -> "Schema":
        """The schema whose formula has been matched to this frame's columns.

        That settles what the `.` in "y ~ ." stands for, which leaves out the other inputs' columns.
        """
        if self.design is None or self.design.dot is not None or data is None:
            return self
        others = find_beside_formula(self, inputs, data).inputs
        taken = [name for given in others for name in given.sources]
        return replace(self, design=self.design.bound_to(data.headers, taken))

    def columns_needed(self, inputs: Mapping[str, Any], data: Frame) -> list[Hashable]:
        """The headers of the columns that `read` would use, each once."""
        found = find_inputs(self, inputs, data)
        headers = [data.headers.find(name) for given in found.inputs for name in given.sources]
        return list(dict.fromkeys(headers))

    def with_design(self, design: "Design") -> "Schema":
        """The schema with its formula in a later state.

        The features keep their names, unless a level had no rows so far: its first row can change
        the baseline, and the coefficients' names with it.
        """
        had_empty_levels = self.design is not None and bool(self.design.empty)
        if self.features is None or had_empty_levels:
            return replace(self, design=design, features=design.features)
        return replace(self, design=design)

    def _model_columns(
        self, rows: Converted, purpose: Purpose, with_response: bool
    ) -> tuple["Schema", dict[str, Column]]:
        """The columns that a likelihood takes, by role, and the schema that knows those of X."""
        schema = self
        columns = rows.by_role()
        if "frequency" in columns:
            self._check_frequency(columns["frequency"])
        if "se" in columns:
            _check_se(columns["se"])

        if self.design is not None:
            design = self.design if self.is_learnt else _learn(self.design, rows, purpose)
            schema, columns["X"] = self._formula_X(design, rows, purpose)
            if with_response and "y" not in columns:
                columns["y"] = self._computed_response(design, rows)
        elif "X" in columns:
            schema, columns["X"] = self._named_X(columns["X"])
        return schema, columns

    def _span(self, rows: Converted, columns: Mapping[str, Column]) -> Span | None:
        if self.design is None:
            predictors = [columns["X"]] if "X" in columns else []
        else:
            variables = rows.variables()
            predictors = [variables[name] for name in self.design.variables(with_response=False)]
        return span_of(predictors, columns.get("frequency"))

    def _check_frequency(self, frequency: Column) -> None:
        if self.whole_frequency:
            frequency.counts("a frequency")
        frequency.require(frequency.values >= 0, "a weight cannot be negative.")

    def _formula_X(
        self, design: "Design", rows: Converted, purpose: Purpose
    ) -> tuple["Schema", Column]:
        """The X that a formula makes of these rows, and the schema that has seen their levels.

        While the levels may still change, X has cells: a column for every level, and no baseline.
        """
        values, updated = design.read(rows.variables(), rows.size, rows.place)
        if purpose == "predict":  # which must teach the design nothing
            X = design.matrix(values, rows.size, rows.place, as_cells=False)
            return self.with_design(design), X
        if purpose == "fit a part" and not self.is_learnt:
            X = updated.matrix(values, rows.size, rows.place, as_cells=True)
            return replace(self, design=updated), X  # the features wait for the last part

        has_empty_levels = bool(design.empty or updated.empty)
        X = updated.matrix(values, rows.size, rows.place, as_cells=has_empty_levels)
        if not has_empty_levels:
            X = replace(X, headers=self.features or X.headers)
        return self.with_design(updated), X

    def _computed_response(self, design: "Design", rows: Converted) -> Column:
        """The y of a formula whose left side is an expression, such as log(price)."""
        values = design.response_values(rows.variables())
        y = convert(self, "y", design.response.name, values, rows.place)
        y.gaps("the formula gives no value there.", self.size_limit("y"))
        return y

    def _named_X(self, X: Column) -> tuple["Schema", Column]:
        """X under the names of the fit's features, which the first X fixes."""
        if self.features is None:
            features = tables.feature_names(X)
            schema = replace(self, features=features, named=X.headers is not None)
            return schema, replace(X, headers=features)

        size, width = X.values.shape
        if size == 0:  # an empty list has no width to check
            X = replace(X, values=np.empty((0, len(self.features))))
        elif width != len(self.features):
            raise DataError(
                f"X has {width} columns, but the fit has {len(self.features)}: "
                f"{listing(self.features)}."
            )
        return self, replace(X, headers=self.features)

    def _require_sizes(self, batch: Batch) -> None:
        """Refuse a column whose values are all tiny. Only the whole of the data can show that."""
        measured = ["X", "exposure"]
        if self.response in MEASURED:
            measured.append("y")
        for role in measured:
            if role in batch.columns:
                batch.columns[role].require_size()

    def _remembering(self, found: Found, batch: Batch) -> "Schema":
        """The schema with the names that the inputs came under. The first fit's names stay."""
        if self.is_learnt:
            return replace(self, roles={**found.roles, **self.roles})
        keys = tuple(given.source for given in found.inputs if given.role == "by")
        series = {
            given.role: str(given.name)
            for given in found.inputs
            if given.role not in ("by", "variable") and given.sources == (given.name,)
        }
        return replace(self, roles=found.roles, keys=keys, series=series, counted=batch.y.success)


def _check_se(se: Column) -> None:
    se.require(se.values > 0, "a standard error must be above 0.")
    se.require(se.values >= SMALLEST, f"that is below the limit of {SMALLEST:g}. Change the units.")


def _learn(design: "Design", rows: Converted, purpose: Purpose) -> "Design":
    """The design that has learnt from the first data, such as the mean that center() takes off."""
    frequency = rows.by_role().get("frequency")
    repeats = None if frequency is None else frequency.values
    design = design.learn(rows.variables(), rows.size, repeats)
    if purpose == "fit a part" and design.state:
        raise ModelError(
            f"The formula's {listing(design.transforms)} depends on all the data, which is "
            "never in one place. Compute it as a column, or fit a first part and update "
            "with the rest."
        )
    return design


def _grouped(
    rows: Converted, columns: dict[str, Column], has_group_terms: bool, span: Span | None
) -> Batch:
    """The batch of these columns, with the rows in the groups that the keys of by= make.

    A group term has no effect for a level without rows, even if a categorical declares it.
    """
    keys = rows.key_columns()
    if has_group_terms:
        keys = [with_used_levels(key) for key in keys]
    codes, groups = group_keys(keys) if keys else (None, None)
    batch = Batch(
        size=rows.size,
        place=rows.place,
        columns=columns,
        codes=codes,
        groups=groups,
        dropped=rows.dropped,
        blank=rows.blank,
        has_slots=len(keys) == 1 and keys[0].has_slots,
        are_cells=has_group_terms,
        span=span,
    )
    if batch.has_slots and batch.sizes.all():  # none will have to be dropped
        batch.groups = slot_labels(batch.groups, np.arange(batch.n_groups))
        batch.has_slots = False
    return batch
