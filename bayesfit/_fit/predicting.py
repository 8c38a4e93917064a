"""Expected responses and predictive distributions for new rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit._data.batch import Batch
from bayesfit._data.frames import Frame, as_frame, is_frame
from bayesfit._data.labels import positions
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import Distribution, labelled
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.mixture import Mixture, Piecewise
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._functions.rank import RowSpace
from bayesfit._numeric import Array, slices
from bayesfit.likelihoods import Bernoulli, Categorical, LinearRegression, Multinomial
from bayesfit.likelihoods._base import NewData

if TYPE_CHECKING:
    from bayesfit._fit.fit import Fit


def read_new(fit: "Fit", given: Mapping[str, Any], data: Any) -> tuple[NewData, pd.Index | None]:
    """The rows to predict and their index; without any, one row for each group."""
    schema, groups = fit._schema, fit._data.groups
    inputs = {role: value for role, value in given.items() if value is not None}
    role = _size_role(fit, inputs)
    if data is None and is_frame(inputs.get("X")) and (schema.named or schema.design):
        data = inputs.pop("X")
    frame = None if data is None else as_frame(data)
    if role not in inputs and _has_column(frame, schema.roles.get(role)):
        inputs[role] = schema.roles[role]
    has_rows = frame is not None or "X" in inputs
    if fit._data.features and not has_rows:
        raise ModelError("Say what to predict for, with X= or data=.")
    if has_rows or "by" in inputs:
        if len(schema.keys) == 1:  # then there is nothing to mistake it for, whatever its name
            schema = replace(schema, keys=(None,))
        wanted = ("X",) if groups is None else ("X", "by")
        batch, _ = schema.read(dict.fromkeys(wanted) | inputs, frame, "predict")
        codes, index = _group_codes(batch, groups), batch.place.index
        index = pd.RangeIndex(batch.size) if index is None else index
    else:
        batch, codes, index = _one_for_each_group(fit, role, inputs.get(role, 1))
    if role == "trials" and role in batch.columns:
        batch.columns[role].counts("a number of trials")
    elif role in batch.columns:
        batch.columns[role].require(batch.get(role) >= 0, "an exposure cannot be negative.")
    X = batch.get("X", np.empty((batch.size, 0)))
    size = np.array(batch.get(role, np.ones(batch.size)))[:, None]
    return NewData(
        codes, size, X.copy() if sparse.issparse(X) else np.array(X[:], dtype=float)
    ), index


def _size_role(fit: "Fit", inputs: Mapping[str, Any]) -> str:
    """What a new count is out of: "trials" or "exposure"."""
    likelihood = fit.likelihood
    accepted = {*likelihood.inputs, "by"}
    if isinstance(likelihood, Bernoulli | Categorical | Multinomial):
        accepted.add("trials")
    if extra := [role for role in inputs if role not in accepted]:
        raise ModelError(f"{likelihood!r} takes no {extra[0]}=.")
    return "exposure" if "exposure" in accepted else "trials"


def _has_column(frame: Frame | None, name: Any) -> bool:
    return frame is not None and name is not None and frame.headers.has(name)


def _group_codes(batch: Batch, groups: pd.Index | None) -> Array:
    if groups is None:
        return np.zeros(batch.size, np.intp)
    assert batch.groups is not None and batch.codes is not None
    codes = positions(groups, batch.groups)[batch.codes]
    if (strangers := np.flatnonzero(codes < 0)).size:
        row = strangers[0]
        raise DataError(
            f"The group {show(batch.groups[batch.codes[row]])} in {batch.place.describe(row)} "
            f"is not in the fit, which has {listing(groups)}."
        )
    return codes


def _one_for_each_group(fit: "Fit", role: str, size: Any) -> tuple[Batch, Array, pd.Index | None]:
    """Without groups that is a single row, or one for each of several sizes."""
    groups, count = fit._data.groups, len(fit._data.n)
    single = np.isscalar(size)
    if groups is not None and isinstance(size, Mapping | pd.Series):
        size = pd.Series(size)
        found = positions(size.index, groups)
        if (found < 0).any():
            raise DataError(f"{role}= has no value for {listing(groups[found < 0])}.")
        size = size.to_numpy()[found]
    schema = replace(fit._schema, design=None)
    batch, _ = schema.read({role: np.full(count, size) if single else size}, None, "predict")
    if groups is not None:
        if batch.size != count:
            raise DataError(f"{role}= has {batch.size} values for {count} groups.")
        return batch, np.arange(count), groups
    index = pd.RangeIndex(batch.size) if batch.place.index is None else batch.place.index
    return batch, np.zeros(batch.size, np.intp), None if single else index


def _undetermined(fit: "Fit", spaces: tuple[RowSpace, ...], new: NewData) -> Array:
    """Which rows ask about what the data could not identify."""
    missed = np.zeros(len(new.codes), bool)
    for space in spaces:
        if len(space.groups):
            outputs = getattr(getattr(fit._analysis.function, "family", None), "outputs", 1)
            design = new.design(getattr(fit.likelihood, "intercept", not fit._data.features))
            if design.shape[1] * outputs != len(fit._analysis.regression.intercepts):  # type: ignore[union-attr]
                continue
            contrasts = np.eye(outputs) - (outputs > 1) * np.eye(outputs)[0] * (
                getattr(fit.likelihood, "reference", 0) is None
            )
            for contrast in contrasts:
                missed |= space.misses(np.kron(contrast, design), new.codes)
    return missed


def expected(fit: "Fit", new: NewData, using: str) -> Array:
    """Of shape (rows, outputs)."""
    if using not in ("mle", "map", "posterior"):
        raise ValueError(f"using must be 'mle', 'map' or 'posterior', not {show(using)}.")
    result = fit._result(using)
    if using != "posterior":
        theta = result.best
    elif isinstance(fit.likelihood, LinearRegression):
        theta = (result.working or result.distribution).mean()
    else:
        return predictive_distribution(fit, new).mean()
    theta = theta[new.codes if len(theta) > 1 else [0]][None]
    values = fit.likelihood._expected(theta, new, fit._data)[0] + np.zeros_like(new.size)
    return np.where(_undetermined(fit, result.spaces, new)[:, None], np.nan, values)


def predictive_distribution(fit: "Fit", new: NewData) -> ArrayDistribution:
    likelihood, posterior = fit.likelihood, fit._result("posterior")
    distribution = posterior.working or posterior.distribution
    if not len(new.codes):
        raise DataError("There are no rows to predict for.")
    missed = _undetermined(fit, posterior.spaces, new)[:, None]

    def masked(own: ArrayDistribution, rows: Array | slice) -> ArrayDistribution:
        """NaN for the rows that ask about what has no posterior."""
        return own.map(lambda v: np.where(missed[rows], np.nan, v)) if missed[rows].any() else own

    if (
        not hasattr(distribution, "observe")
        and (closed := likelihood._predictive(distribution, new)) is not None
    ):
        return likelihood._observed(masked(closed, slice(None)))

    @cache
    def nodes(group: int) -> tuple[Array, Array]:
        points, weights = distribution.rows([group]).nodes()
        return points, weights

    def build(rows: Array) -> ArrayDistribution:
        part, group = new[rows], int(new.codes[rows[0]])
        if (
            closed := likelihood._predictive(
                distribution.rows([group]), replace(part, codes=0 * part.codes)
            )
        ) is not None:
            return closed
        theta, weights = nodes(group)
        return Mixture(
            masked(likelihood._observation(theta[:, None], part, fit._data), rows), weights
        )

    order = np.argsort(new.codes, kind="stable")
    by_group = np.split(order, np.flatnonzero(np.diff(new.codes[order])) + 1)
    pieces = [rows[part] for rows in by_group for part in slices(len(rows), 200)]
    return likelihood._observed(Piecewise(pieces, build))


def labels_of(fit: "Fit", index: pd.Index | None) -> Labels:
    return Labels(index, fit.likelihood._outputs(fit._data, fit._analysis.function))


def predictive(fit: "Fit", new: NewData, index: pd.Index | None) -> Distribution:
    return labelled(predictive_distribution(fit, new), labels_of(fit, index))
