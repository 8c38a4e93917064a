"""Telling the kinds of `data=` apart. Each is read by reducing its parts and merging them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.column import SMALLEST
from bayesfit._data.labels import warn_of_lookalikes
from bayesfit._data.schema import MEASURED, Schema
from bayesfit._errors import DataError, listing, show
from bayesfit._fit.reading import Reader, is_stream, read_stream
from bayesfit._numeric import quietly
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.reduced import Reduced
from bayesfit.priors import Prior


@quietly
def read(reader: Reader, data: Any, before: Reduced | None = None) -> tuple[Reduced, Schema]:
    """The statistics of the inputs, merged with those from `before`."""
    if hasattr(data, "to_delayed"):
        from bayesfit._fit.partitions import read_partitions

        reduced, schema = read_partitions(reader, data)
    elif is_stream(data):
        reduced, schema = read_stream(reader, data)
    else:
        reduced, schema = reader(data)
    if before is not None:
        reduced = merged(before, reduced)
    if schema.response in MEASURED:
        _require_size(reduced)
    if before is None:  # otherwise the merge has warned, if it brought new labels
        predictors = schema.design.levels if schema.design else None
        for levels in (reduced.groups, reduced.classes, *(predictors or {}).values()):
            if levels is not None:
                warn_of_lookalikes(levels)
    return reduced.settled(schema.design), schema


def _require_size(data: Reduced) -> None:
    """Of each group's y in all the data, which a part of the rows cannot judge."""
    sizes = data.statistics.sizes()
    if (tiny := np.flatnonzero((sizes > 0) & (sizes < SMALLEST))).size:
        where = "" if data.groups is None else f" in the group {show(data.groups[tiny[0]])}"
        raise DataError(
            f"The values{where} are about {sizes[tiny[0]]:.0e} in size, below the limit of "
            f"{SMALLEST:g}. Change their units."
        )


def coded_for(prior: Prior, data: Reduced, schema: Schema) -> tuple[Reduced, Schema]:
    """An empty level stays the baseline if the prior was written for the declared levels.

    It was if it goes by position, or names a coefficient that only they have.
    """
    if schema.design is None or not schema.design.empty:
        return data, schema
    declared = replace(schema.design, empty={})
    only_declared = set(declared.features) - set(schema.design.features)
    if prior.goes_by_position or not only_declared.isdisjoint(prior.named_parameters):
        return data.coded(declared), schema.with_design(declared)
    return data, schema


def merged(first: Reduced, second: Reduced) -> Reduced:
    if first.classes is not None and second.classes is not None and second.n.any():
        unnamed = any(isinstance(part.classes, pd.RangeIndex) for part in (first, second))
        if (
            (isinstance(first.statistics, TriangularFactor) or unnamed)
            and first.n.any()
            and set(first.classes) != set(second.classes)
        ):
            raise DataError(
                f"y had the columns {listing(first.classes)}, but now has "
                f"{listing(second.classes)}."
            )
    both = first.merge(second)
    for before, after in ((first.groups, both.groups), (first.classes, both.classes)):
        if after is not None and before is not None and len(after) > len(before):
            warn_of_lookalikes(after)
    return both
