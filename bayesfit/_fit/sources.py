"""Telling the kinds of `data=` apart. Each is read by reducing its parts and merging them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesfit._data.column import SMALLEST
from bayesfit._data.frames import is_dask, is_stream
from bayesfit._data.lookalikes import warn_of_lookalikes
from bayesfit._data.schema import MEASURED, Schema
from bayesfit._errors import DataError, listing, show
from bayesfit._fit.reading import Reader, read_stream
from bayesfit._numeric import quietly
from bayesfit._statistics.reduced import Reduced
from bayesfit.priors import Prior


@quietly
def read(reader: Reader, data: Any, before: Reduced | None = None) -> tuple[Reduced, Schema]:
    """The statistics of the inputs. In an update they are merged with those from `before`."""
    reduced, schema = _reduce(reader, data)
    if before is not None:
        reduced = merged(before, reduced)
    if schema.response in MEASURED:
        _require_size(reduced)
    if before is None:  # otherwise the merge has warned, if it brought new labels
        _warn_of_all_lookalikes(reduced, schema)
    return reduced.settled(schema.design), schema


def _reduce(reader: Reader, data: Any) -> tuple[Reduced, Schema]:
    if data is None:
        return reader(data)
    if is_dask(data):
        from bayesfit._fit.partitions import read_partitions  # which imports Dask

        return read_partitions(reader, data)
    if is_stream(data):
        return read_stream(reader, data)
    return reader(data)


def _require_size(data: Reduced) -> None:
    """Refuse a group whose y is too tiny to square. No one chunk of the rows could tell."""
    sizes = data.statistics.sizes()
    tiny = np.flatnonzero((sizes > 0) & (sizes < SMALLEST))
    if not tiny.size:
        return
    group = tiny[0]
    where = "" if data.groups is None else f" in the group {show(data.groups[group])}"
    raise DataError(
        f"The values{where} are about {sizes[group]:.0e} in size, below the limit of "
        f"{SMALLEST:g}. Change their units."
    )


def _warn_of_all_lookalikes(data: Reduced, schema: Schema) -> None:
    """Look among the groups, the classes of y, and the levels of the formula's categories."""
    label_sets = [data.groups, data.classes]
    if schema.design is not None and schema.design.levels is not None:
        label_sets.extend(schema.design.levels.values())
    for labels in label_sets:
        if labels is not None:
            warn_of_lookalikes(labels)


def merged(first: Reduced, second: Reduced) -> Reduced:
    """The data of two calls as one, with a warning if a new label looks like an old one."""
    _require_same_columns_of_y(first, second)
    both = first.merge(second)
    for before, after in ((first.groups, both.groups), (first.classes, both.classes)):
        if before is not None and after is not None and len(after) > len(before):
            warn_of_lookalikes(after)
    return both


def _require_same_columns_of_y(first: Reduced, second: Reduced) -> None:
    """Refuse to join tables whose columns differ, unless a lacking one means a count of zero."""
    if first.classes is None or second.classes is None:
        return
    must_match = first.has_fixed_classes or second.has_fixed_classes
    both_have_rows = first.n.any() and second.n.any()
    if must_match and both_have_rows and set(first.classes) != set(second.classes):
        raise DataError(
            f"y had the columns {listing(first.classes)}, but now has {listing(second.classes)}."
        )


def coded_for(prior: Prior, data: Reduced, schema: Schema) -> tuple[Reduced, Schema]:
    """The data with the coefficients that the prior was written for.

    If a categorical's first level has no rows, the baseline is normally the first level that has
    some. But a prior may count on the levels as declared: it does if its values go by position, or
    if it names a coefficient that only the declared baseline gives. That baseline then stays.
    """
    design = schema.design
    if design is None or not design.empty:
        return data, schema
    as_declared = replace(design, empty={})
    only_as_declared = set(as_declared.features) - set(design.features)
    if prior.goes_by_position or only_as_declared.intersection(prior.named_parameters):
        return data.coded(as_declared), schema.with_design(as_declared)
    return data, schema
