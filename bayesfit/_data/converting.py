"""The second step of reading: turning each input into numbers or labels, as its role requires."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayesfit._data import tables
from bayesfit._data.column import Column, Place, numbers
from bayesfit._data.frames import Frame
from bayesfit._data.groups import as_slots
from bayesfit._data.inputs import Input, align
from bayesfit._data.labels import labels
from bayesfit._data.outcomes import binary, censoring

if TYPE_CHECKING:
    from bayesfit._data.schema import Schema


class Converted(NamedTuple):
    """The inputs as columns of one length, on their way to becoming a `Batch`."""

    columns: list[tuple[str, Column]]
    """Each with its role. The roles "by" and "variable" can have several columns."""
    size: int
    place: Place
    dropped: int = 0
    blank: int = 0

    def key_columns(self) -> list[Column]:
        """The keys of by=."""
        return [column for role, column in self.columns if role == "by"]

    def variables(self) -> dict[str, Column]:
        """The columns that the formula uses, by name."""
        return {str(column.name): column for role, column in self.columns if role == "variable"}

    def by_role(self) -> dict[str, Column]:
        """All the other columns."""
        return {role: column for role, column in self.columns if role not in ("by", "variable")}


def convert_inputs(
    schema: "Schema", inputs: Sequence[Input], data: Frame | None, start: int
) -> Converted:
    """Check that the inputs line up, and convert each. `start` rows came before these."""
    size, index = align(inputs)
    if size is None:  # no input has rows of its own, as in predicting from "y ~ 1"
        size = 0 if data is None else len(data)
        index = None if data is None else data.index
    place = Place(index, start)

    slots_pay = _slots_pay(schema, inputs)
    columns = []
    for role, name, raw, _ in inputs:
        if role == "by" and slots_pay:
            column = _slots_or_labels(raw, name, place)
        else:
            values = np.full(size, raw) if isinstance(raw, float) else raw
            column = convert(schema, role, name, values, place)
        columns.append((role, column))
    return Converted(columns, size, place)


def _slots_pay(schema: "Schema", inputs: Sequence[Input]) -> bool:
    """Whether spare groups would cost less than renumbering the rows: see `as_slots`.

    They do if there is one key, and each group's statistics are only a few numbers.
    """
    roles = [given.role for given in inputs]
    if roles.count("by") != 1 or schema.has_group_terms:
        return False
    y_is_one_number = schema.response not in ("label", "table")
    has_more_axes = any(role in ("X", "variable", "folds") for role in roles)
    return y_is_one_number and not has_more_axes


def _slots_or_labels(raw: Any, name: Hashable, place: Place) -> Column:
    slots = as_slots(raw, name, place)
    return labels(raw, name, place) if slots is None else slots


def convert(schema: "Schema", role: str, name: Hashable, raw: Any, place: Place) -> Column:
    """One input as the kind of column that its role calls for."""
    if role == "y":
        return _convert_response(schema, name, raw, place)
    if role == "X":
        return tables.table(raw, name, place, predictor=not schema.is_learnt)
    if role == "variable":
        assert schema.design is not None
        return schema.design.read_variable(raw, str(name), place)
    if role in ("by", "folds"):
        return labels(raw, name, place)
    if role == "censored":
        return censoring(raw, name, place)
    return numbers(raw, name, place)


def _convert_response(schema: "Schema", name: Hashable, raw: Any, place: Place) -> Column:
    if schema.response == "table":
        return tables.table(raw, name, place, predictor=False)
    if schema.response == "label":
        tables.refuse_counts(raw)
        return labels(raw, name, place)
    if schema.response == "binary":
        return binary(raw, name, place, schema.success)
    return numbers(raw, name, place)
