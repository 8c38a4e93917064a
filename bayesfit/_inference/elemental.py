"""Starts for a regression with heavy-tailed noise, which outliers cannot mislead.

Outliers that lie far out in X can draw least squares, and any climb from it, to a fit of their own.
So many fits are made through as few rows as fix one. Some of those *elemental sets* hold no
outlier, and the median size of the residuals tells which (Rousseeuw, 1984).
"""

import numpy as np

from bayesfit._functions.guesses import some_rows
from bayesfit._functions.row_cost import RowCost
from bayesfit._numeric import FloatArray

SETS = 60
"""If a third of the rows are outliers, one set of six rows is all but sure to have none."""
KEPT = 2
"""The best of those fits, from which climbs are made."""
MOST_COEFFICIENTS = 12
"""With more, a set is unlikely to be free of outliers if those are many enough to matter."""


def elemental_starts(cost: RowCost, seed: int) -> FloatArray:
    """Points z, as rows."""
    block = some_rows(cost.rows)
    count = len(cost.start)
    if not 0 < count <= MOST_COEFFICIENTS or len(block) <= count:
        return np.zeros((0, count))
    design = cost.predictor.design(block)
    sizes = abs(design).max(0)
    design = design / np.where(sizes > 0, sizes, np.inf)
    sets = np.random.default_rng(seed).random((SETS, len(block))).argsort(1)[:, :count]
    fits = (np.linalg.pinv(design[sets]) @ block.y[sets, None])[..., 0]
    # Rousseeuw's order statistic, a little past the median, allows for the rows that fit exactly.
    residuals = np.sort(abs(block.y - fits @ design.T), axis=1)[:, (len(block) + count) // 2]
    best = np.unique(residuals, return_index=True)[1][:KEPT]
    return fits[best] / np.where(sizes > 0, sizes, np.inf)
