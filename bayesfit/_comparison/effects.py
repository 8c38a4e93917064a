"""What changing one column does to the expected response, on average over some rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from bayesfit._data.converting import convert_inputs
from bayesfit._data.frames import Frame, Headers, as_frame, is_frame
from bayesfit._data.inputs import resolve
from bayesfit._data.missing import complete_rows
from bayesfit._data.schema import Schema
from bayesfit._distributions.labels import Labels
from bayesfit._errors import DataError, ModelError, listing, real, show
from bayesfit._estimation import predicting
from bayesfit._estimation.derived import Wanted, weighted_sums
from bayesfit._estimation.derived.columns import as_table
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.new_rows import NewRows, read_new
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import BoolArray, FloatArray, quietly
from bayesfit._usage import usage

HOW = "average_effect(fit, {'dose': (0, 1)}, data=frame)"


@usage(f"{HOW}.")
@quietly
def average_effect(
    fit: Fit,
    changes: Mapping[Hashable, Any],
    *,
    data: Any = None,
    X: Any = None,
    trials: Any = None,
    exposure: Any = None,
    frequency: Any = None,
    by: Any = None,
    new_groups: bool = False,
    level: float = 0.95,
    interval: str = "equal-tailed",
    posterior: bool = True,
) -> pd.DataFrame:
    """The mean change in the expected response, as a column goes from one value to another.

    Every row is given the first value and then the second, and keeps its other columns. So the
    result is in the units of y, such as a change in probability, whatever the link.

    Parameters
    ----------
    fit
        Of a regression.
    changes
        A pair (before, after) for each column, by name. Each column is changed alone. Under a
        formula they are the data's own columns, so `log(dose)` and `dose:age` follow `dose`.
    data, X, trials, exposure, by, new_groups
        The rows to average over, as for `Fit.predict`. Blank rows of `data` are skipped, and so are
        incomplete ones if the fit had `missing="drop"`.
    frequency
        How many times each row counts. By default it comes from the column of `data` that the fit
        used, or else is 1.
    level, interval, posterior
        As for `Fit.summary`.

    Returns
    -------
    pandas.DataFrame
        With the columns of `Fit.summary`. It has a row for each group of `by=`, each changed
        column, and each class if y has classes.

    Examples
    --------
    >>> import bayesfit as bf
    >>> rows = {"x": [0, 1, 2, 3], "y": [1, 2, 5, 10]}
    >>> curve = bf.fit(bf.likelihoods.LinearRegression(sd=1), bf.priors.Flat(),
    ...                formula="y ~ x + I(x**2)", data=rows)
    >>> average_effect(curve, {"x": (1, 3)}, data=rows).round(2)
            mle  mle_se  map  mean    sd  lower  upper
    change
    x       8.0    1.34  8.0   8.0  1.34   5.37  10.63
    """
    estimation = estimation_of(fit)
    _check_changes(estimation, changes)
    if data is None and is_frame(X) and estimation.schema.design is not None:
        data, X = X, None
    if data is None and X is None:
        raise ModelError(f"Give the rows to average over, as in {HOW}.")
    frame = None if data is None else as_frame(data)
    given = {"X": X, "trials": trials, "exposure": exposure, "by": by}
    wanted = Wanted(level, interval, posterior)
    is_counted: BoolArray | bool = True
    if frame is not None:
        frame, is_counted = _with_gaps_filled(estimation, frame, [*given.values(), frequency])

    by_change = []
    for name, ends in changes.items():
        rows = _before_and_after(estimation, name, tuple(ends), given, frame, new_groups)
        weights = _frequencies(estimation, frequency, frame, len(rows.new) // 2)
        sums, groups = _differences_of_means(rows, weights * is_counted)
        by_change.append(weighted_sums(rows, sums, wanted))
    columns = {name: np.stack([own[name] for own in by_change], axis=1) for name in by_change[0]}

    index = Labels(groups, tuple(changes)).index
    index = index.set_names([*index.names[:-1], "change"])
    return as_table(columns, predicting.labels_of(estimation, index).index)


def _check_changes(estimation: Estimation, changes: Any) -> None:
    if not estimation.schema.features and estimation.schema.design is None:
        raise ModelError(
            "The fit has no columns to change. To compare the groups of by=, use contrast."
        )
    if not isinstance(changes, Mapping) or not changes:
        raise ModelError(f"Name the column and its two values, as in {HOW}.")
    for name, ends in changes.items():
        is_pair = isinstance(ends, tuple | list | np.ndarray) and len(ends) == 2
        if not is_pair or any(np.ndim(end) or pd.isna(end) for end in ends):
            raise ModelError(f"{show(name)} takes a pair (before, after), not {show(ends)}.")


def _with_gaps_filled(
    estimation: Estimation, frame: Frame, arguments: list[Any]
) -> tuple[Frame, BoolArray | bool]:
    """With a copy of a complete row in place of each that is skipped, and which rows are not.

    So the rows keep their numbers in a message, and their places beside an input that is an array.
    """
    schema = estimation.schema
    inputs = [own for role, own in schema.roles.items() if role != "y"]
    headers = _headers_among([*_variables(schema), *inputs, *arguments], frame)
    is_skipped = frame.incomplete_rows(headers)
    if schema.missing != "drop":
        is_skipped = frame.blank_rows(is_skipped)
    if not is_skipped.any():
        return frame, True
    source = np.where(is_skipped, np.argmin(is_skipped), np.arange(len(frame)))
    columns = {own: pd.Series(frame.column(own)).array[source] for own in headers}
    return as_frame(pd.DataFrame(columns, frame.index)), ~is_skipped


def _variables(schema: Schema) -> list[Hashable]:
    """The columns of the data that X is made from."""
    if schema.design is None:
        return list(schema.features or ())
    return list(dict.fromkeys([*schema.design.variables(False), *schema.design.keys]))


def _position(name: Hashable, columns: Sequence[Hashable]) -> int:
    headers = Headers(columns)
    if not headers.has(name):
        raise ModelError(
            f"The model has no column {show(name)} to change. It has {listing(columns)}."
        )
    return columns.index(headers.find(name))


def _before_and_after(
    estimation: Estimation,
    name: Hashable,
    ends: tuple[Any, ...],
    given: Mapping[str, Any],
    frame: Frame | None,
    new_groups: bool,
) -> NewRows:
    """All the rows with the column at its first value, and then all with it at its second."""
    schema = estimation.schema
    variables = _variables(schema)
    j = _position(name, variables)
    if schema.design is None:
        values = real(ends, f"Each value of {show(name)}", positive=False)
        rows = read_new(estimation, given, _table(frame), new_groups=new_groups)
        twice = rows.new[np.tile(np.arange(len(rows.new)), 2)]
        column = np.repeat(values, len(rows.new))
        return rows._replace(new=replace(twice, X=_with_column(twice.X, j, column)))

    if frame is None:
        raise ModelError("A formula reads its columns from data=, in place of X.")
    names = [*variables, *(schema.roles.get(role) for role in given), *given.values()]
    once = {own: frame.column(own) for own in _headers_among(names, frame)}
    header = frame.headers.find(variables[j]) if frame.headers.has(variables[j]) else variables[j]
    columns = {own: _twice(values) for own, values in once.items()}
    columns[header] = pd.Series(ends).repeat(len(frame)).to_numpy()
    inputs = {role: _twice(own) if _is_by_row(own, frame) else own for role, own in given.items()}
    try:
        return read_new(estimation, inputs, columns, new_groups=new_groups)
    except DataError:  # which would number the rows as if the data had them twice
        for end in ends:
            try:
                read_new(estimation, given, once | {header: [end] * len(frame)}, False, new_groups)
            except DataError as error:
                raise DataError(f"With {show(name)} set to {show(end)}: {error}") from None
        raise


def _table(frame: Frame | None) -> Any:
    return None if frame is None else frame.table


def _headers_among(arguments: list[Any], frame: Frame) -> list[Hashable]:
    """The columns that some arguments name, singly or in a list."""
    names = [own for given in arguments for own in (given if type(given) is list else [given])]
    is_name = [isinstance(own, str | int) and frame.headers.has(own) for own in names]
    return [frame.headers.find(own) for own, is_one in zip(names, is_name) if is_one]


def _is_by_row(argument: Any, frame: Frame) -> bool:
    return np.ndim(argument) > 0 and len(argument) == len(frame)


def _twice(values: Any) -> Any:
    column = pd.Series(values)
    return pd.concat([column, column], ignore_index=True)


def _with_column(X: Any, j: int, column: FloatArray) -> Any:
    """X is a copy already."""
    if scipy.sparse.issparse(X):
        return scipy.sparse.hstack([X[:, :j], column[:, None], X[:, j + 1 :]], format="csr")
    X[:, j] = column
    return X


def _frequencies(
    estimation: Estimation, frequency: Any, frame: Frame | None, size: int
) -> FloatArray:
    schema = estimation.schema
    remembered = schema.roles.get("frequency")
    if frequency is None and frame is not None and frame.headers.has(remembered):
        frequency = remembered
    if frequency is None or isinstance(frequency, int | float):
        return np.ones(size)
    _, inputs = resolve("frequency", frequency, frame, is_table=False)
    rows = convert_inputs(schema, inputs, frame, 0)
    column = complete_rows(replace(schema, design=None), rows, frame, True).by_role()["frequency"]
    column.require(column.values >= 0, "a frequency cannot be negative.")
    if len(column.values) != size:
        raise DataError(f"frequency= has {len(column.values):,} values for {size:,} rows.")
    return np.asarray(column.values, float)


def _differences_of_means(rows: NewRows, weights: FloatArray) -> tuple[Any, pd.Index | None]:
    """The sparse matrix that takes each group's mean before from its mean after, and the groups."""
    counted = np.flatnonzero(weights)
    if not len(counted):
        raise DataError("There are no rows to average over.")
    groups = rows.estimation.data.groups
    codes = np.zeros_like(counted) if groups is None else rows.new.codes[counted]
    used, place = np.unique(codes, return_inverse=True)
    shares = weights[counted] / np.bincount(place, weights[counted])[place]
    means = scipy.sparse.csr_array((shares, (place, counted)), (len(used), len(weights)))
    sums = scipy.sparse.hstack([-means, means], format="csr")
    return sums, None if groups is None else groups[used]
