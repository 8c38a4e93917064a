"""A forest plot: which of a fit's estimates get a row, and in what order."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit._drawing.intervals import draw_ranked, hides_rows
from bayesfit._drawing.labels import shortened
from bayesfit._drawing.subject import estimates, position_of, sds_of_unlike_columns
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.levels import mixed_function
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import FloatArray, IntArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@quietly
def draw_forest(
    estimation: Estimation,
    parameter: Hashable | None = None,
    *,
    top: int | None = 30,
    best: str = "high",
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """One parameter by group or, without groups, the parameters. The `best` are at the top."""
    table = estimates(estimation, level)
    groups = estimation.data.groups
    if groups is None:
        table = table.iloc[_parameters_to_show(estimation, parameter)]
        labels = table.index
        xlabel = "estimate"
        ylabel = "parameter"
    else:
        j = position_of(estimation, parameter)
        names = estimation.model.function.names
        table = table.iloc[j :: len(names)]
        labels = groups
        xlabel = shortened(names[j])
        ylabel = shortened(tuple(groups.names))

    has_own_scales = groups is None and _needs_own_scales(estimation, table)
    kept = _clearest(table, top) if has_own_scales else ranked(table, top, best, groups is None)
    return draw_ranked(
        table.set_axis(labels),
        kept,
        xlabel,
        ylabel,
        marks_zero=bool(estimation.data.features),
        level=level,
        ax=ax,
        has_own_scales=has_own_scales,
    )


def _needs_own_scales(estimation: Estimation, table: pd.DataFrame) -> bool:
    """Whether one axis would hide some parameters, or compare slopes in unlike units."""
    if hides_rows(table):
        return True
    return len(table) > 1 and sds_of_unlike_columns(estimation) is not None


def _parameters_to_show(estimation: Estimation, parameter: Hashable | None) -> IntArray:
    """The position of the named parameter, or else those of the slopes, or else all."""
    if parameter is not None:
        return np.array([position_of(estimation, parameter)])
    if estimation.schema.has_group_terms:
        return _slopes_or_sds(mixed_function(estimation))
    regression = estimation.model.regression
    if regression is not None and estimation.data.features:
        return np.flatnonzero(~regression.intercepts)
    return np.arange(estimation.model.parameters.size)


def _slopes_or_sds(function: Mixed) -> IntArray:
    """The positions of a mixed model's slopes or, if it has none, of its group sds."""
    slopes = np.flatnonzero(~function.parameters.is_intercept[: function.n_coefficients])
    return slopes if len(slopes) else function.n_coefficients + np.arange(function.n_sds)


def ranked(table: pd.DataFrame, top: int | None, best: str, by_size: bool) -> IntArray:
    """The positions of the rows to show, the best first.

    Rows are ranked by the posterior mean, or by the MAP where there is no mean. The `top` that
    are kept are the best ones or, if `by_size`, those furthest from zero.
    """
    value = _central(table)
    badness = value if best == "low" else -value
    kept = np.argsort(-abs(value) if by_size else badness, kind="stable")[:top]
    return kept[np.argsort(badness[kept], kind="stable")]


def _clearest(table: pd.DataFrame, top: int | None) -> IntArray:
    """The positions of the `top` rows that are furthest from zero, whatever their units.

    Distances are counted in the intervals' widths. The rows keep the model's order.
    """
    distance = abs(_central(table)) / (table["upper"] - table["lower"]).to_numpy()
    return np.sort(np.argsort(-distance, kind="stable")[:top])


def _central(table: pd.DataFrame) -> FloatArray:
    return np.where(np.isfinite(table["mean"]), table["mean"], table["map"])
