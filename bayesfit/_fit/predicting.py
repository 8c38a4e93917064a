"""Expected responses and predictive distributions for new rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._data import source
from bayesfit._data.column import is_sparse
from bayesfit._data.labels import positions
from bayesfit._distributions.distribution import Distribution, labelled
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.law import Law
from bayesfit._distributions.mixture import Mixture, Piecewise
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._kernels.rank import RowSpace
from bayesfit._numeric import Array, slices
from bayesfit.likelihoods import Bernoulli, Categorical, LinearRegression, Multinomial
from bayesfit.likelihoods._base import New

if TYPE_CHECKING:
    from bayesfit._fit.fit import Fit


def read_new(
    fit: "Fit", given: Mapping[str, Any], data: Any, recall: bool
) -> tuple[New, pd.Index | None]:
    """The rows to predict and their index; without any, one row for each group.

    With `recall`, trials or exposure that are not given are taken as the fit took them.
    """
    likelihood, schema, groups = fit.likelihood, fit._schema, fit._data.groups
    repeatable = isinstance(likelihood, Bernoulli | Categorical | Multinomial)
    accepted = {*likelihood._accepts, "by", *["trials"] * repeatable}
    if extra := [
        role for role, value in given.items() if value is not None and role not in accepted
    ]:
        raise ModelError(f"{likelihood!r} takes no {extra[0]}=.")
    inputs, data = (
        {role: value for role, value in given.items() if value is not None},
        source.as_frame(data),
    )
    if (
        data is None
        and isinstance(given["X"], pd.DataFrame | Mapping)
        and (schema.named or schema.design)
    ):
        data = inputs.pop("X")
    role = "exposure" if "exposure" in accepted else "trials"
    known = schema.roles.get(role)
    if (
        recall
        and role not in inputs
        and known is not None
        and (isinstance(known, float) or (data is not None and source.has(data, known)))
    ):
        inputs[role] = known
    needs_rows = bool(fit._data.features)
    if needs_rows and data is None and "X" not in inputs:
        raise ModelError("Say what to predict for, with X= or data=.")
    by_group = not needs_rows and data is None and "by" not in inputs
    count = len(fit._data.n)
    if (
        by_group
        and groups is not None
        and isinstance(size := inputs.get(role), Mapping | pd.Series)
    ):
        inputs[role] = pd.Series(size).reindex(groups)
    if by_group and all(np.isscalar(value) for value in inputs.values()):
        inputs = {name: np.full(count, value) for name, value in inputs.items()} or {
            role: np.ones(count)
        }
        single = True
    else:
        single = False
    if not by_group:
        inputs = {"X": None, **({} if groups is None else {"by": None}), **inputs}
    plain = replace(schema, missing="never", design=None if by_group else schema.design)
    batch, _ = plain.read(inputs, data)
    codes, index = np.zeros(batch.size, np.intp), batch.place.index
    if by_group and groups is not None:
        if batch.size != count:
            raise DataError(f"{role}= has {batch.size} values for {count} groups.")
        codes, index = np.arange(count), groups
    elif groups is not None:
        codes = positions(groups, batch.groups)[batch.codes]
        for row in np.flatnonzero(codes < 0)[:1]:
            raise DataError(
                f"The group {show(batch.groups[batch.codes[row]])} in "  # type: ignore[index]
                f"{batch.place.describe(row)} is not in the fit, which has {listing(groups)}."
            )
    elif not single and index is None:
        index = pd.RangeIndex(batch.size)
    if groups is not None and index is None:
        index = pd.RangeIndex(batch.size)
    if role in batch.columns:
        column = batch.columns[role]
        column.counts("a number of trials") if role == "trials" else column.require(
            column.values >= 0, "an exposure cannot be negative."
        )
    X = batch.get("X", np.empty((batch.size, 0)))
    size = np.array(batch.get(role, np.ones(batch.size)))[:, None]
    return New(codes, size, X.copy() if is_sparse(X) else np.array(X[:], dtype=float)), index


def _undetermined(fit: "Fit", spaces: tuple[RowSpace, ...], new: New) -> Array:
    """Which rows ask about what the data could not identify."""
    missed = np.zeros(len(new.codes), bool)
    for space in spaces:
        if len(space.groups):
            outputs = getattr(getattr(fit._analysis.kernel, "link", None), "outputs", 1)
            design = new.design(getattr(fit.likelihood, "intercept", not fit._data.features))
            if design.shape[1] * outputs != len(fit._analysis.regression.intercepts):  # type: ignore[union-attr]
                continue
            contrasts = np.eye(outputs) - (outputs > 1) * np.eye(outputs)[0] * (
                getattr(fit.likelihood, "reference", 0) is None
            )
            for contrast in contrasts:
                missed |= space.misses(np.kron(contrast, design), new.codes)
    return missed


def expected(fit: "Fit", new: New, using: str) -> Array:
    """Of shape (rows, outputs)."""
    if using not in ("mle", "map", "posterior"):
        raise ValueError(f"using must be 'mle', 'map' or 'posterior', not {show(using)}.")
    result = fit._result(using)
    if using != "posterior":
        theta = result.best
    elif isinstance(fit.likelihood, LinearRegression):
        theta = (result.working or result.law).mean()
    else:
        return predictive_law(fit, new).mean()
    theta = theta[new.codes if len(theta) > 1 else [0]][None]
    values = fit.likelihood._expected(theta, new, fit._data)[0] + np.zeros_like(new.size)
    return np.where(_undetermined(fit, result.spaces, new)[:, None], np.nan, values)


def predictive_law(fit: "Fit", new: New) -> Law:
    likelihood, posterior = fit.likelihood, fit._result("posterior")
    law = posterior.working or posterior.law
    if not len(new.codes):
        raise DataError("There are no rows to predict for.")
    if not hasattr(law, "observe") and (closed := likelihood._predictive(law, new)) is not None:
        missed = _undetermined(fit, posterior.spaces, new)[:, None]
        return likelihood._observed(
            closed.map(lambda v: np.where(missed, np.nan, v)) if missed.any() else closed
        )

    @cache
    def nodes(group: int) -> tuple[Array, Array]:
        points, weights = law.rows([group]).nodes()
        return points, weights

    def build(rows: Array) -> Law:
        part, group = new[rows], int(new.codes[rows[0]])
        if (
            closed := likelihood._predictive(law.rows([group]), replace(part, codes=0 * part.codes))
        ) is not None:
            return closed
        theta, weights = nodes(group)
        return Mixture(likelihood._observation(theta[:, None], part, fit._data), weights)

    order = np.argsort(new.codes, kind="stable")
    by_group = np.split(order, np.flatnonzero(np.diff(new.codes[order])) + 1)
    pieces = [rows[part] for rows in by_group for part in slices(len(rows), 200)]
    return likelihood._observed(Piecewise(pieces, build))


def labels_of(fit: "Fit", index: pd.Index | None) -> Labels:
    return Labels(index, fit.likelihood._outputs(fit._data, fit._analysis.kernel))


def predictive(fit: "Fit", new: New, index: pd.Index | None) -> Distribution:
    return labelled(predictive_law(fit, new), labels_of(fit, index))
