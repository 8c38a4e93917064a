"""A fit's rows, as it kept them or as the user gives them again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesfit._data.batch import Batch
from bayesfit._data.frames import as_frame, is_dask
from bayesfit._data.inputs import as_names
from bayesfit._data.labels import positions
from bayesfit._errors import DataError, ModelError, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.checks import check_inputs
from bayesfit._loo.same_rows import other_rows, require_same_rows
from bayesfit._numeric import BoolArray, FloatArray, IntArray, totals
from bayesfit._statistics.base import Matrix, take
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._observations import Observations

INPUTS = ("trials", "exposure", "censored", "se")


@dataclass(frozen=True, eq=False)
class Sample:
    """A fit with its rows. Under group terms, a row's group is its combination of their keys."""

    estimation: Estimation
    data: Reduced
    """What the fit kept, in the model's own columns."""
    rows: Observations

    def log_densities(self, theta: FloatArray, rows: Observations) -> FloatArray:
        """As (points, rows), for theta of shape (points, rows or 1, parameters)."""
        own = self.estimation
        values = own.likelihood.log_densities(theta, rows, self.data, own.prior)
        return np.broadcast_to(values, (len(theta), len(rows)))

    @cached_property
    def by_group(self) -> list[IntArray]:
        """The positions of each group's rows."""
        order = np.argsort(self.rows.codes, kind="stable")
        sizes = np.bincount(self.rows.codes, minlength=len(self.data.n))
        return np.split(order, np.cumsum(sizes)[:-1])

    def distinct(self) -> tuple["Sample", IntArray | slice]:
        """With equal rows as one, and each row's position there. Rows that have X seldom are."""
        rows = self.rows
        if rows.new.X.shape[1]:
            return self, slice(None)
        table = pd.DataFrame(np.column_stack([rows.codes, rows.y, *rows.new.inputs.values()]))
        place = table.groupby(list(table.columns), sort=False).ngroup().to_numpy()
        one_of_each = np.empty(place.max() + 1, np.intp)
        one_of_each[place] = np.arange(len(rows))
        merged = replace(rows[one_of_each], frequency=totals(place, rows.frequency))
        return replace(self, rows=merged), place


def sample_of(estimation: Estimation, inputs: Mapping[str, Any], data: Any) -> Sample:
    """`data` is a frame, a list of chunks, or None."""
    stored = estimation.stored.coded(estimation.schema.design)
    if is_dask(data) or (stored.rows is not None and not stored.rows.is_local):
        raise ModelError(
            "loo needs the rows in one process. If they fit in memory, fit data.compute()."
        )
    if data is None and all(value is None for value in inputs.values()):
        rows = _kept(estimation, stored)
    else:
        rows = _read(estimation, stored, inputs, data)
        require_same_rows(estimation.likelihood, stored, rows)
    is_counted = (rows.frequency > 0) & ~_are_empty(estimation, rows)
    if not is_counted.any():
        raise DataError("The fit has no observation to leave out.")
    return Sample(estimation, stored, rows if is_counted.all() else rows[is_counted])


def _are_empty(estimation: Estimation, rows: Observations) -> BoolArray:
    """Marks the rows that are certain under any parameters, such as 0 successes in 0 trials."""
    inputs = rows.new.inputs
    is_empty = np.zeros(len(rows), bool)
    if rows.y.ndim > 1:
        return ~np.any(rows.y, axis=1) if estimation.likelihood.discrete else is_empty
    for role in {"trials", "exposure"} & set(inputs):
        is_empty |= inputs[role] == 0
    if "censored" in inputs and estimation.model.function.is_tested:  # y is then a waiting time
        is_empty |= (inputs["censored"] == 1) & (rows.y == 0)
    return is_empty


def _kept(estimation: Estimation, stored: Reduced) -> Observations:
    """Under se= a row is kept with the weight frequency / se^2, which must then be told apart."""
    if stored.rows is not None:
        block = stored.rows.whole
        inputs, frequency = dict(block.inputs), block.weight
        if stored.log_se is not None:
            inputs["se"], frequency = block.weight**-0.5, np.ones(len(block))
        if stored.log_se is None or len(block) == stored.n.sum():
            return Observations(NewData(block.codes, inputs, block.unshifted), block.y, frequency)
    schema = estimation.schema
    is_by_name = schema.design is not None or schema.roles.get("y") is not None
    given = ", ".join(f"{role}=..." for role in schema.roles if role != "y")
    arguments = "data=frame" if is_by_name else ", ".join(filter(None, ("y", given)))
    raise ModelError(
        f"A fit of {estimation.likelihood!r} keeps sufficient statistics and not its rows, so "
        f"give them again, as in loo(fit, {arguments})."
    )


def _read(
    estimation: Estimation, stored: Reduced, inputs: Mapping[str, Any], data: Any
) -> Observations:
    schema = estimation.schema
    check_inputs(estimation.likelihood, inputs, schema)
    if not isinstance(data, list):
        return _of_batch(estimation, stored, schema.read(inputs, data, "fit")[0])
    names = {role: as_names(role, value) for role, value in inputs.items()}
    parts, start = [], 0
    for chunk in filter(len, map(as_frame, data)):
        parts.append(_of_batch(estimation, stored, schema.read(names, chunk, "fit", start)[0]))
        start += len(chunk)
    if not parts:
        raise DataError("The iterator of chunks is empty. Was it used up by the fit?")
    return _concatenated(parts)


def _of_batch(estimation: Estimation, stored: Reduced, batch: Batch) -> Observations:
    """Numbered as the fit's own groups, classes and columns are."""
    if "frequency" in batch.columns:
        occurs = batch.get("frequency") > 0
    else:
        occurs = np.ones(batch.size, bool)
    codes = np.zeros(batch.size, np.intp)
    if stored.groups is not None:
        assert batch.groups is not None and batch.codes is not None
        codes = _places(stored.groups, batch.groups, batch.codes, occurs, "group")

    y = estimation.likelihood.with_coded_response(batch).y.values[:]
    classes = estimation.likelihood.classes_of(batch)
    if classes is not None and stored.classes is not None:
        if y.ndim == 1:
            y = _places(stored.classes, classes, y, occurs, "class")
        else:
            counted = np.flatnonzero(y[occurs].any(0))
            _places(stored.classes, classes, counted, counted >= 0, "column of y")
            y = take(np.asarray(y, float), positions(classes, stored.classes), 1)
    inputs = {role: batch.get(role) for role in INPUTS if role in batch.columns}
    new = NewData(codes, inputs, _columns(estimation, batch))
    return Observations(new, y, batch.get("frequency", np.ones(batch.size)))


def _places(
    known: pd.Index, labels: pd.Index, codes: IntArray, occurs: BoolArray, kind: str
) -> IntArray:
    places = positions(known, labels)[codes]
    is_strange = (places < 0) & occurs
    if is_strange.any():
        strangers = labels[np.unique(codes[is_strange])]
        raise other_rows(f"the fit has no {kind} {listing(strangers)}")
    return np.maximum(places, 0)


def _columns(estimation: Estimation, batch: Batch) -> Matrix:
    """While a formula has a level without rows, it reads a column for every level."""
    X = batch.get("X", np.empty((batch.size, 0)))
    X = X if scipy.sparse.issparse(X) else np.asarray(X[:], float)
    design = estimation.schema.design
    if design is None or not batch.features or not isinstance(batch.features[0], tuple):
        return X
    place = {cell: j for j, cell in enumerate(batch.features)}
    index = np.array([place.get(cell, -1) for cell in design.layout.cells()], np.intp)
    return take(X, index, 1) @ design.layout.cells_to_features()


def _concatenated(parts: list[Observations]) -> Observations:
    news = [part.new for part in parts]
    inputs = {role: np.concatenate([new.inputs[role] for new in news]) for role in news[0].inputs}
    codes = np.concatenate([new.codes for new in news])
    return Observations(
        NewData(codes, inputs, np.vstack([new.X for new in news])),
        np.concatenate([part.y for part in parts]),
        np.concatenate([part.frequency for part in parts]),
    )
