"""Lining two fits up by name, so that their data can be merged."""

from dataclasses import replace
from typing import Any

from bayesfit._data.inputs import key_order
from bayesfit._data.schema import Schema
from bayesfit._data.text import spelling
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._fit.reading import Part
from bayesfit._fit.sources import merged
from bayesfit._statistics.reduced import Reduced


def merge(first: Part, second: Part, by_position: bool) -> Part:
    """The data of both. `by_position` says that the model gives its columns values in order."""
    _check_columns(first.schema, second.schema)
    second = replace(second, reduced=_keyed_like(first.schema, second))
    first, second = _with_one_design(first, second)
    _check_features(first, second, by_position)
    roles = {**second.schema.roles, **first.schema.roles}
    series = {**second.schema.series, **first.schema.series}
    schema = replace(first.schema, roles=roles, series=series)
    return Part(merged(first.reduced, second.reduced), schema)


def _check_columns(own: Schema, theirs: Schema) -> None:
    for role in ("by", "exposure"):
        if (role in own.roles) != (role in theirs.roles):
            mend = " If each of its rows is one unit, give it exposure=1." if role != "by" else ""
            raise ModelError(f"A fit with {role}= cannot be merged with one without.{mend}")
    for role in ("y", "trials", "exposure", "censored", "frequency"):
        names = [_column_names(schema, role) for schema in (own, theirs)]
        if None not in names and spelling(names[0]) != spelling(names[1]):
            raise ModelError(
                f"The fits took {role} from different columns, {show(names[0])} and "
                f"{show(names[1])}. If they mean the same, give them one name before fitting."
            )
    computed = [s for s in (own, theirs) if s.design and s.design.response.column is None]
    if len(computed) == 1:
        raise ModelError(
            f"Only one of the fits has the response {show(computed[0].response_name)}. Fit both "
            "with the same formula."
        )


def _column_names(schema: Schema, role: str) -> Any:
    """None for values without a name, and for counts by category, which go by their labels."""
    if role == "y" and schema.response == "table":
        return None
    given = schema.response_name if role == "y" else schema.roles.get(role)
    return schema.series.get(role) if given is None else given


def _keyed_like(own: Schema, other: Part) -> Reduced:
    """The other's data, with its keys in this fit's order."""
    groups, keys = other.reduced.groups, other.schema.keys
    if groups is None:
        return other.reduced
    if len(keys) > 1 and set(keys) != set(own.keys) and None in (*keys, *own.keys):
        raise DataError(
            "The keys of by= have no names in one of the fits, so they cannot be matched. Name "
            "them, as in by={'shop': ..., 'day': ...}."
        )
    order = key_order(own.keys, keys)
    return replace(other.reduced, groups=groups.reorder_levels(order) if len(order) > 1 else groups)


def _with_one_design(first: Part, second: Part) -> tuple[Part, Part]:
    """A level that is empty in one fit may have rows in the other, and so change its baseline."""
    own, theirs = first.schema.design, second.schema.design
    if own and theirs and not own.agrees_with(theirs):
        raise ModelError(
            "The formulas learnt different levels or transforms, such as center(), from their "
            "data, so their coefficients differ in meaning. Use update, or give both the same "
            "levels."
        )
    empty = own.joined(theirs).empty if own and theirs else {}

    def lined_up(part: Part) -> Part:
        design = part.schema.design
        if design is None or not design.empty:
            return part
        design = replace(design, empty=empty)
        return Part(part.reduced.settled(design), part.schema.with_design(design))

    return lined_up(first), lined_up(second)


def _check_features(first: Part, second: Part, by_position: bool) -> None:
    own, theirs = first.schema.features or (), second.schema.features or ()
    if set(own) != set(theirs):
        raise ModelError(f"The fits have different columns: {listing(own)} and {listing(theirs)}.")
    if first.schema.response == "table":
        own, theirs = (tuple(part.reduced.classes) for part in (first, second))  # type: ignore[arg-type]
    if by_position and own != theirs and set(own) == set(theirs):
        raise ModelError(
            f"The fits have their columns in different orders, {listing(own)} and "
            f"{listing(theirs)}, so values that go by position mean something else in each. "
            "Give those by name."
        )
