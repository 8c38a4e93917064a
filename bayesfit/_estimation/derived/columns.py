"""The columns of a table of derived quantities."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import interval_of
from bayesfit._errors import Note, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.noted import with_notes
from bayesfit._numeric import FloatArray

Columns: TypeAlias = dict[str, FloatArray]
"""Some of the columns, by name."""

OF_POSTERIOR = ("mean", "sd", "lower", "upper")
ROWS_NAMED = 3
"""Of those that a note concerns."""


@dataclass(frozen=True)
class Wanted:
    """The arguments that every table shares with `Fit.summary`."""

    level: float
    interval: str
    posterior: bool

    def has_posterior(self, estimation: Estimation) -> bool:
        return self.posterior and estimation.inference.has_posterior

    def columns_of(self, distribution: ArrayDistribution) -> Columns:
        lower, upper = interval_of(distribution, self.level, self.interval)
        values = np.broadcast_arrays(distribution.mean(), distribution.sd(), lower, upper)
        return dict(zip(OF_POSTERIOR, values))


def as_table(columns: Columns, index: pd.Index) -> pd.DataFrame:
    """Each column has an entry for each row of the index, in any shape."""
    table = pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)
    return with_notes(table, _notes(table) if "mean" in table else ())


def _notes(table: pd.DataFrame) -> list[Note]:
    has_interval = table["lower"].notna()
    lacks_moment = has_interval & ~np.isfinite(table[["mean", "sd"]]).all(axis=1)
    is_undefined = ~has_interval & table["map"].notna()
    notes = []
    if lacks_moment.any():
        message = (
            f"In {_rows(table.index[lacks_moment])} the mean or the sd is infinite, or is NaN "
            "because it rests on the posterior's far tail, as that of a ratio does. The interval "
            "holds."
        )
        notes.append(Note("no_moment", message))
    if is_undefined.any():
        message = (
            f"In {_rows(table.index[is_undefined])} there is no posterior. Either a parameter has "
            "none, or the function has no value at some likely ones, as a log has none below 0."
        )
        notes.append(Note("undefined_quantity", message))
    return notes


def _rows(labels: pd.Index) -> str:
    return f"{'row' if len(labels) == 1 else 'rows'} {listing(labels, ROWS_NAMED)}"
