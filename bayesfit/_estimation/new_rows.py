"""Reading the rows to predict for, as the fit read its own."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from bayesfit._data.batch import Batch
from bayesfit._data.frames import Frame, as_frame, is_frame
from bayesfit._data.labels import positions, union
from bayesfit._data.lookalikes import warn_of_lookalikes
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import IntArray
from bayesfit.likelihoods._inputs import NewData

SIZES = ("trials", "exposure")
"""The inputs that say what a new count is out of."""

Found = tuple[Batch, IntArray, pd.Index | None]
"""The rows, each one's group, and the index of the results."""


class NewRows(NamedTuple):
    estimation: Estimation
    """The fit's, with any new groups added."""
    batch: Batch
    new: NewData
    position: pd.Index | None
    """The index of the results."""
    new_groups: bool
    """Whether a group that the fit has not seen is allowed."""

    def thinned(self, most: int) -> "NewRows":
        """Evenly spaced ones, if there are more than `most`."""
        if len(self.new) <= most:
            return self
        return self._replace(new=self.new[np.linspace(0, len(self.new) - 1, most).astype(np.intp)])


def read_new(
    estimation: Estimation,
    given: Mapping[str, Any],
    data: Any,
    with_noise: bool = False,
    new_groups: bool = False,
) -> NewRows:
    """The rows to predict for. Without any, there is one row for each group.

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
    if (estimation.data.features or schema.has_group_terms) and not has_rows:
        raise ModelError("Say what to predict for, with X= or data=.")
    if has_rows or "by" in inputs:
        if new_groups and frame is not None:
            _require_keys(estimation, frame)
        batch, index = _given_rows(estimation, inputs, frame)
        if new_groups:
            estimation = _with_groups_of(batch, estimation)
        codes = _group_codes(batch, estimation)
    else:
        batch, codes, index = _one_for_each_group(estimation, inputs)
    return NewRows(estimation, batch, as_new_data(batch, codes), index, new_groups)


def _require_keys(estimation: Estimation, frame: Frame) -> None:
    design = estimation.schema.design
    absent = [] if design is None else [key for key in design.keys if not frame.headers.has(key)]
    if absent:
        raise DataError(
            f"There is no column {listing(absent)}. For a new group, fill it with any label that "
            "the fit has not seen. Rows with the same label are in the same group."
        )


def _with_groups_of(batch: Batch, estimation: Estimation) -> Estimation:
    """A new group of by= is one without data, so its posterior is the prior or the population."""
    groups = estimation.data.groups
    if groups is None or batch.groups is None or np.all(positions(groups, batch.groups) >= 0):
        return estimation
    require_new_labels(groups, batch.groups)
    has_flat_intercept = estimation.data.features and estimation.model.parameters.is_intercept.any()
    if estimation.prior.is_hierarchical and has_flat_intercept:
        raise ModelError(
            "Hierarchical pools the slopes alone, so nothing is known of a new group's intercept. "
            "To pool that too, use a formula with group terms, such as 'y ~ x + (x | group)'."
        )
    return estimation.of_groups(union(groups, batch.groups))


def require_new_labels(known: pd.Index, given: pd.Index) -> None:
    """Refuse labels of another type than the fit's, and warn of any that look like one of its."""
    warn_of_lookalikes(union(known, given))


def _accepted(estimation: Estimation, given: Mapping[str, Any]) -> dict[str, Any]:
    inputs = {role: value for role, value in given.items() if value is not None}
    taken = ("by", *estimation.likelihood.new_inputs)
    for role in inputs:
        if role not in taken:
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


def _given_rows(
    estimation: Estimation, inputs: Mapping[str, Any], frame: Frame | None
) -> tuple[Batch, pd.Index]:
    schema, groups = estimation.schema, estimation.data.groups
    if len(schema.keys) == 1:  # then there is nothing to mistake it for, whatever its name
        schema = replace(schema, keys=(None,))
    remembered = ("X",) if groups is None else ("X", "by")
    batch, _ = schema.read({**dict.fromkeys(remembered), **inputs}, frame, "predict")
    index = pd.RangeIndex(batch.size) if batch.place.index is None else batch.place.index
    return batch, index


def _group_codes(batch: Batch, estimation: Estimation) -> IntArray:
    """With group terms they are the rows' positions in the batch's own combinations of keys."""
    groups = estimation.data.groups
    if groups is None:
        return np.zeros(batch.size, np.intp) if batch.codes is None else batch.codes
    assert batch.groups is not None and batch.codes is not None
    codes = positions(groups, batch.groups)[batch.codes]
    if (codes < 0).any():
        row = int(codes.argmin())
        raise DataError(
            f"The group {show(batch.groups[batch.codes[row]])} in {batch.place.describe(row)} "
            f"is not in the fit, which has {listing(groups)}. For a group that is new, pass "
            "new_groups=True."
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


def as_new_data(batch: Batch, codes: IntArray) -> NewData:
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
