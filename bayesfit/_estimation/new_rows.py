"""Reading the rows to predict for, as the fit read its own."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesfit._data.batch import Batch
from bayesfit._data.frames import Frame, as_frame, is_frame
from bayesfit._data.labels import positions
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import IntArray
from bayesfit.likelihoods._inputs import NewData

SIZES = ("trials", "exposure")
"""The inputs that say what a new count is out of."""

Found = tuple[Batch, IntArray, pd.Index | None]
"""The rows, each one's group, and the index of the results."""


def read_new(
    estimation: Estimation, given: Mapping[str, Any], data: Any, with_noise: bool = False
) -> tuple[NewData, pd.Index | None]:
    """The rows to predict for, and their index. Without any, there is one row for each group.

    `with_noise` says that their spread is wanted, and not just their expected values.
    """
    inputs = _accepted(estimation, given)
    schema = estimation.schema
    if data is None and is_frame(inputs.get("X")) and (schema.named or schema.design):
        data = inputs.pop("X")
    frame = None if data is None else as_frame(data)
    inputs = _remembered(estimation, frame, SIZES) | inputs
    if with_noise and "se" in schema.roles:
        inputs = _remembered(estimation, frame, ("se",)) | inputs
        _require_se(inputs, schema.roles["se"])
    has_rows = frame is not None or "X" in inputs
    if estimation.data.features and not has_rows:
        raise ModelError("Say what to predict for, with X= or data=.")
    if has_rows or "by" in inputs:
        batch, codes, index = _given_rows(estimation, inputs, frame)
    else:
        batch, codes, index = _one_for_each_group(estimation, inputs)
    return _as_new_data(batch, codes), index


def _accepted(estimation: Estimation, given: Mapping[str, Any]) -> dict[str, Any]:
    inputs = {role: value for role, value in given.items() if value is not None}
    for role in inputs:
        if role != "by" and role not in estimation.likelihood.new_inputs:
            raise ModelError(f"{estimation.likelihood!r} takes no {role}=.")
    return inputs


def _require_se(inputs: Mapping[str, Any], column: Hashable | None) -> None:
    if "se" not in inputs:
        or_by_name = "" if column is None else f", or data= with the column {show(column)}"
        raise ModelError(
            f"The fit had se=, so a new row's noise is not known without its own. Pass se= here "
            f"too{or_by_name}."
        )


def _remembered(
    estimation: Estimation, frame: Frame | None, roles: tuple[str, ...]
) -> dict[str, Any]:
    """The columns that the fit took these inputs from, if the new data has them."""
    if frame is None:
        return {}
    names = {role: estimation.schema.roles.get(role) for role in roles}
    return {
        role: name for role, name in names.items() if name is not None and frame.headers.has(name)
    }


def _given_rows(estimation: Estimation, inputs: Mapping[str, Any], frame: Frame | None) -> Found:
    schema, groups = estimation.schema, estimation.data.groups
    if len(schema.keys) == 1:  # then there is nothing to mistake it for, whatever its name
        schema = replace(schema, keys=(None,))
    remembered = ("X",) if groups is None else ("X", "by")
    batch, _ = schema.read({**dict.fromkeys(remembered), **inputs}, frame, "predict")
    index = pd.RangeIndex(batch.size) if batch.place.index is None else batch.place.index
    return batch, _group_codes(batch, groups), index


def _group_codes(batch: Batch, groups: pd.Index | None) -> IntArray:
    if groups is None:
        return np.zeros(batch.size, np.intp)
    assert batch.groups is not None and batch.codes is not None
    codes = positions(groups, batch.groups)[batch.codes]
    if (codes < 0).any():
        row = int(codes.argmin())
        raise DataError(
            f"The group {show(batch.groups[batch.codes[row]])} in {batch.place.describe(row)} "
            f"is not in the fit, which has {listing(groups)}."
        )
    return codes


def _one_for_each_group(estimation: Estimation, sizes: Mapping[str, Any]) -> Found:
    """Without groups that is a single row, or one for each of several sizes."""
    groups, count = estimation.data.groups, len(estimation.data.n)
    sizes = sizes or {"trials": 1}
    is_single = all(np.isscalar(size) for size in sizes.values())
    if is_single:
        sizes = {role: np.full(count, size) for role, size in sizes.items()}
    elif groups is not None:
        sizes = {role: _by_group(role, size, groups) for role, size in sizes.items()}
    batch, _ = replace(estimation.schema, design=None).read(sizes, None, "predict")
    if groups is not None:
        if batch.size != count:
            raise DataError(f"{next(iter(sizes))}= has {batch.size} values for {count} groups.")
        return batch, np.arange(count), groups
    index = pd.RangeIndex(batch.size) if batch.place.index is None else batch.place.index
    return batch, np.zeros(batch.size, np.intp), None if is_single else index


def _by_group(role: str, size: Any, groups: pd.Index) -> Any:
    """A mapping's values in the order of the groups. Anything else is in that order already."""
    if not isinstance(size, Mapping | pd.Series):
        return size
    series = pd.Series(size)
    found = positions(series.index, groups)
    if (found < 0).any():
        raise DataError(f"{role}= has no value for {listing(groups[found < 0])}.")
    return series.to_numpy()[found]


def _as_new_data(batch: Batch, codes: IntArray) -> NewData:
    """Checked, and copied, since a predictive distribution may use them much later."""
    if "trials" in batch.columns:
        batch.columns["trials"].counts("a number of trials")
    if "exposure" in batch.columns:
        exposure = batch.columns["exposure"]
        exposure.require(exposure.values >= 0, "an exposure cannot be negative.")
    roles = [role for role in (*SIZES, "se") if role in batch.columns]
    inputs = {role: np.array(batch.get(role)) for role in roles}
    X = batch.get("X", np.empty((batch.size, 0)))
    own_X = X.copy() if scipy.sparse.issparse(X) else np.array(X[:], dtype=float)
    return NewData(codes, inputs, own_X)
