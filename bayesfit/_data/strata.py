"""The strata of `prior_by=`, which are read as more keys of `by=`."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from bayesfit._data.column import Place
from bayesfit._data.frames import Frame, as_frame, is_dask, is_stream
from bayesfit._data.inputs import (
    Names,
    as_names,
    formula_data,
    named_columns,
    require_distinct_names,
    resolve,
)
from bayesfit._data.labels import labels, positions
from bayesfit._errors import DataError, ModelError, show


def with_strata(
    inputs: Mapping[str, Any], prior_by: Any, data: Any, has_formula: bool
) -> tuple[Any, list[Hashable]]:
    """The `by=` to read the data with, and the names of the keys in it that make the strata.

    The strata's keys go in front of those of `inputs["by"]`, unless it has them already. If all
    the keys are columns of the data, the new `by=` names them, so that the fit remembers them.
    Otherwise it is a dict of their values. No rows are read from chunks or from Dask.
    """
    by = inputs["by"]
    if prior_by is None:
        return by, []
    if by is None:
        raise ModelError("prior_by= names strata of groups, so name the groups with by= too.")
    if has_formula:
        _, data = formula_data(inputs, data)

    if is_dask(data) or is_stream(data):
        return _by_name(_names_in_parts("prior_by", prior_by), _names_in_parts("by", by))
    frame = None if data is None else as_frame(data)
    strata = named_columns("prior_by", prior_by, frame, is_table=False)
    groups = named_columns("by", by, frame, is_table=False)
    if strata and groups:
        return _by_name(strata, groups)
    return _by_value(_values("prior_by", prior_by, frame), _values("by", by, frame))


def _names_in_parts(role: str, value: Any) -> list[Hashable]:
    names = as_names(role, value)
    return [names] if np.isscalar(names) else list(names)


def _values(role: str, value: Any, frame: Frame | None) -> dict[Hashable, Any]:
    _, keys = resolve(role, value, frame, is_table=False)
    require_distinct_names(keys)
    return {key.name: key.values for key in keys}


def _by_name(strata: list[Hashable], groups: list[Hashable]) -> tuple[Names, list[Hashable]]:
    added = [name for name in strata if name not in groups]
    return Names(added + groups), strata


def _by_value(
    strata: dict[Hashable, Any], groups: dict[Hashable, Any]
) -> tuple[dict[Hashable, Any], list[Hashable]]:
    added = {}
    for name, values in strata.items():
        if name not in groups:
            added[name] = values
        elif not _same_labels(name, values, groups[name]):
            raise DataError(
                f"prior_by= and by= both have a key named {show(name)}, but its values differ. "
                "Rename one."
            )
    return added | groups, list(strata)


def _same_labels(name: Hashable, first: Any, second: Any) -> bool:
    """Whether two keys are one. A Series that is computed from a column keeps the column's name."""
    own = labels(first, name, Place())
    theirs = labels(second, name, Place())
    own_code_of = np.append(positions(own.levels, theirs.levels), -1)  # -1 for a missing label
    return np.array_equal(own.values, own_code_of[theirs.values])
