"""The table in which estimates are set side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import interval_of
from bayesfit._numeric import Floats


def side_by_side(
    index: pd.Index,
    shape: tuple[int, int],
    points: Mapping[str, Floats],
    distribution: ArrayDistribution | None,
    level: float,
    interval: str,
) -> pd.DataFrame:
    """The `points`, and any posterior's mean, sd and interval, with a row for each cell."""
    columns = dict(points)
    if distribution is not None:
        lower, upper = interval_of(distribution, level, interval)
        columns |= {"mean": distribution.mean(), "sd": distribution.sd()}
        columns |= {"lower": lower, "upper": upper}
    values = np.empty((len(columns), *shape))
    for row, column in zip(values, columns.values()):
        row[...] = column
    cells = values.reshape(len(columns), -1).T
    return pd.DataFrame(cells, index, list(columns), copy=False)
