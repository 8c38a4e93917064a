"""Lining two fits up by name, so that their data can be merged."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesfit._data.inputs import key_order
from bayesfit._data.schema import Schema
from bayesfit._data.text import spelling
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._fit.reading import Part
from bayesfit._fit.sources import merged

_NEEDED_IN_BOTH = {
    "by": "",
    "exposure": " If each of its rows is one unit, give it exposure=1.",
    "se": "",
}
"""The inputs that one fit cannot have without the other, each with any hint for the one without."""
_SAME_NAME_IN_BOTH = ("y", "trials", "exposure", "censored", "frequency", "se")
"""The inputs that must have come from columns of one name, if both fits know the name."""


def merge(first: Part, second: Part, by_position: bool) -> Part:
    """The data of two fits as one.

    `by_position` says that the model has values, such as a prior's means, that go with the
    columns by their order. Both fits must then have the columns in the same order.
    """
    _require_same_inputs(first.schema, second.schema)
    _require_same_group_terms(first.schema, second.schema)
    _require_same_response(first.schema, second.schema)
    second = _with_keys_of(first.schema, second)
    first, second = _with_one_design(first, second)
    _require_same_features(first.schema, second.schema)
    if by_position:
        _require_same_order(first, second)

    roles = {**second.schema.roles, **first.schema.roles}
    series = {**second.schema.series, **first.schema.series}
    schema = replace(first.schema, roles=roles, series=series)
    return Part(merged(first.reduced, second.reduced), schema)


def _require_same_inputs(own: Schema, theirs: Schema) -> None:
    for role, hint in _NEEDED_IN_BOTH.items():
        if (role in own.roles) != (role in theirs.roles):
            raise ModelError(f"A fit with {role}= cannot be merged with one without.{hint}")
    for role in _SAME_NAME_IN_BOTH:
        own_name = _column_name(own, role)
        their_name = _column_name(theirs, role)
        if own_name is None or their_name is None:
            continue
        if spelling(own_name) != spelling(their_name):
            raise ModelError(
                f"The fits took {role} from different columns, {show(own_name)} and "
                f"{show(their_name)}. If they mean the same, give them one name before fitting."
            )


def _require_same_group_terms(own: Schema, theirs: Schema) -> None:
    if not own.has_group_terms and not theirs.has_group_terms:
        return
    if own.design is None or theirs.design is None or not own.design.has_terms_of(theirs.design):
        raise ModelError(
            "Fits with group terms can be merged only if their formulas have the same terms."
        )


def _column_name(schema: Schema, role: str) -> Any:
    """The name of the column or Series that an input came from, or None if it had none."""
    if schema.is_table(role):  # its columns are matched by their labels
        return None
    name = schema.response_name if role == "y" else schema.roles.get(role)
    return schema.series.get(role) if name is None else name


def _require_same_response(own: Schema, theirs: Schema) -> None:
    """Refuse a computed response, such as log(y), beside one that was given as it is."""
    computed = [
        schema
        for schema in (own, theirs)
        if schema.design is not None and schema.design.response.column is None
    ]
    if len(computed) == 1:
        raise ModelError(
            f"Only one of the fits has the response {show(computed[0].response_name)}. Fit both "
            "with the same formula."
        )


def _with_keys_of(schema: Schema, part: Part) -> Part:
    """The part with the keys of its groups in the schema's order."""
    groups = part.reduced.groups
    if groups is None:
        return part
    keys = part.schema.keys
    some_unnamed = None in keys or None in schema.keys
    if len(keys) > 1 and some_unnamed and set(keys) != set(schema.keys):
        raise DataError(
            "The keys of by= have no names in one of the fits, so they cannot be matched. Name "
            "them, as in by={'shop': ..., 'day': ...}."
        )
    order = key_order(schema.keys, keys)
    if len(order) > 1:
        groups = groups.reorder_levels(order)
    return Part(replace(part.reduced, groups=groups), part.schema)


def _with_one_design(first: Part, second: Part) -> tuple[Part, Part]:
    """The parts with the same baselines. A level that one lacks may have rows in the other."""
    own = first.schema.design
    theirs = second.schema.design
    empty_in_both: Mapping[str, pd.Index] = {}
    if own is not None and theirs is not None:
        if not own.agrees_with(theirs):
            raise ModelError(
                "The formulas learnt different levels or transforms, such as center(), from their "
                "data, so their coefficients differ in meaning. Use update, or give both the same "
                "levels."
            )
        empty_in_both = own.joined(theirs).empty
    return _with_empty_levels(first, empty_in_both), _with_empty_levels(second, empty_in_both)


def _with_empty_levels(part: Part, empty: Mapping[str, pd.Index]) -> Part:
    """The part, once it is known that of its empty levels only these are still empty."""
    design = part.schema.design
    if design is None or not design.empty:
        return part
    design = replace(design, empty=empty)
    return Part(part.reduced.settled(design), part.schema.with_design(design))


def _require_same_features(first: Schema, second: Schema) -> None:
    own = first.features or ()
    theirs = second.features or ()
    if set(own) != set(theirs):
        raise ModelError(f"The fits have different columns: {listing(own)} and {listing(theirs)}.")


def _require_same_order(first: Part, second: Part) -> None:
    own = _columns(first)
    theirs = _columns(second)
    if own != theirs and set(own) == set(theirs):
        raise ModelError(
            f"The fits have their columns in different orders, {listing(own)} and "
            f"{listing(theirs)}, so values that go by position mean something else in each. "
            "Give those by name."
        )


def _columns(part: Part) -> tuple[Hashable, ...]:
    """The columns that values by position go with: those of y if it is a table, or else of X."""
    if part.schema.is_table("y"):
        assert part.reduced.classes is not None
        return tuple(part.reduced.classes)
    return part.schema.features or ()
