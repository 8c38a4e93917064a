"""The values of the parameters at which samples are drawn."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.text import spelling
from bayesfit._errors import ModelError, as_floats, listing, show
from bayesfit._numeric import FloatArray
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._proper import NAMES_SHOWN, is_named

MOST_TRUTHS = 10_000
"""Combinations of values. A smooth curve takes about a hundred."""


def read_truth(truth: Any) -> dict[Hashable, FloatArray]:
    if not is_named(truth):
        raise ModelError(
            f"truth takes the parameters by name, as in {{'p': 0.3}}, not {show(truth)}."
        )
    values = {}
    for name, given in truth.items():
        what = f"The true value of {show(name)}"
        values[name] = as_floats(given, what)
        if values[name].ndim > 1 or not values[name].size or not np.isfinite(values[name]).all():
            raise ModelError(
                f"{what} must be a finite number or a list of them, not {show(given)}."
            )
    return values


def truths_of(
    values: Mapping[Hashable, FloatArray], parameters: ParameterVector
) -> tuple[FloatArray, list[pd.Index]]:
    """Each combination as a row, and a level of the table's index for each array."""
    by_name = _matched(values, parameters.names)
    count = math.prod(own.size for own in by_name.values())
    if count > MOST_TRUTHS:
        raise ModelError(f"truth has {count:,} combinations, over the limit of {MOST_TRUTHS:,}.")
    arrays = {name: own for name, own in by_name.items() if own.ndim}
    grid = dict(zip(arrays, np.meshgrid(*arrays.values(), indexing="ij")))
    columns = [np.resize(grid.get(name, by_name[name]), count) for name in parameters.names]
    thetas = np.column_stack(columns)
    for parameter, place in parameters:
        if not parameter.support.contains(thetas[:, place]).all():
            raise ModelError(
                f"The true values of {listing(parameter.names)} are not ones that the model allows."
            )
    return thetas, [pd.Index(own, name=name) for name, own in arrays.items()]


def _matched(
    values: Mapping[Hashable, FloatArray], names: tuple[Hashable, ...]
) -> dict[Hashable, FloatArray]:
    """Under the model's own names. Case and stray spaces are forgiven."""
    known: dict[Hashable, Hashable] = {spelling(name): name for name in names}
    known |= {name: name for name in names}
    by_name = {known.get(key, known.get(spelling(key), key)): own for key, own in values.items()}
    if len(by_name) < len(values):
        raise ModelError("truth names a parameter twice.")
    strangers = [name for name in by_name if name not in known]
    if strangers:
        raise ModelError(
            f"truth names {listing(strangers)}, but under this prior the parameters are "
            f"{listing(names, NAMES_SHOWN)}."
        )
    missing = [name for name in names if name not in by_name]
    if missing:
        raise ModelError(f"truth has no value for {listing(missing)}.")
    return by_name
