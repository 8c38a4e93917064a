"""A forest plot: a row for each of many estimates, with its credible interval."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    PLAIN_TEXT,
    POSTERIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
    padded,
    percent,
    shortened,
)
from bayesfit._drawing.subject import estimates, position_of
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.levels import mixed_function
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import FloatArray, IntArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LABELLED_ROWS = 100
"""This many rows make a figure two feet tall. More are drawn as one band, against their rank."""
BAND_POINTS = 200
"""About the height of such a band, in points, which its rows' markers share."""
MLE_REACH = 2
"""How far an MLE may widen the window: this many times the intervals' range from their middle."""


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

    kept = ranked(table, top, best, by_size=groups is None)
    marks_zero = bool(estimation.data.features)
    return draw_ranked(
        table.set_axis(labels), kept, xlabel, ylabel, marks_zero=marks_zero, level=level, ax=ax
    )


def draw_ranked(
    table: pd.DataFrame,
    kept: IntArray,
    xlabel: str,
    ylabel: str,
    *,
    marks_zero: bool,
    level: float,
    ax: "Axes | None",
    most_labelled: int = MAX_LABELLED_ROWS,
    dot: str = "MAP",
    colour: str = POSTERIOR,
) -> "Axes":
    """The `kept` rows of a table of `estimates`, from the top down, under its index's labels.

    `dot` is the legend's name for what the column `map` holds.
    """
    labels = table.index
    is_labelled = len(kept) <= most_labelled
    ax = axes_or_new(ax, rows=len(kept) if is_labelled else 0)
    window = _draw_rows(ax, table.iloc[kept], level, is_labelled, dot, colour)
    if marks_zero and window[0] < 0 < window[1]:
        ax.axvline(0, color=NEUTRAL, linewidth=0.8, zorder=0)

    if is_labelled:
        ax.set_yticks(range(len(kept)), [shortened(label) for label in labels[kept]], **PLAIN_TEXT)
    else:
        ylabel = "rank"
    if len(kept) < len(table):
        ylabel += f" ({len(kept):,} of {len(table):,})"
    ax.set(xlim=window, ylim=(len(kept) - 0.4, -0.6))
    ax.locator_params("x", nbins=X_TICK_BINS)
    return finish(ax, xlabel, ylabel)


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
    value = np.where(np.isfinite(table["mean"]), table["mean"], table["map"])
    badness = value if best == "low" else -value
    kept = np.argsort(-abs(value) if by_size else badness, kind="stable")[:top]
    return kept[np.argsort(badness[kept], kind="stable")]


def _draw_rows(
    ax: "Axes", table: pd.DataFrame, level: float, is_labelled: bool, dot: str, colour: str
) -> FloatArray:
    """Draw each row's interval, MAP and MLE. Gives the x limits."""
    mle, map_estimate, _, lower, upper = table.to_numpy().T
    y = np.arange(len(table))
    if np.isfinite(lower).any():
        label = f"{percent(level)} interval"
        style: dict[str, Any] = {"color": colour, "alpha": 0.4, "label": label}
        if is_labelled:
            ax.hlines(y, lower, upper, **style)
        else:
            ax.fill_betweenx(y, lower, upper, linewidth=0, **style)
    size = 5 if is_labelled else float(np.clip(BAND_POINTS / len(table), 0.7, 3))
    ax.plot(map_estimate, y, "o", color=colour, markersize=size, label=dot, zorder=3)

    # An MLE outside the window becomes an arrow at the edge.
    window = _window(np.concatenate([map_estimate, lower, upper]), mle)
    x = np.clip(mle, *window)
    for rows, marker, label in (
        (mle == x, "x", "MLE"),
        (mle > x, ">", "MLE above"),
        (mle < x, "<", "MLE below"),
    ):
        if rows.any():
            style = {"color": LIKELIHOOD, "markersize": size, "label": label}
            ax.plot(x[rows], y[rows], marker, clip_on=False, **style)
    return window


def _window(essential: FloatArray, mle: FloatArray) -> FloatArray:
    """Limits that hold the `essential` values, and those MLEs that would not squash them."""
    essential = essential[np.isfinite(essential)]
    if not len(essential):
        essential = np.zeros(1)
    width = np.ptp(essential)
    reach = MLE_REACH * width if width > 0 else np.inf
    is_near = np.isfinite(mle) & (abs(mle - np.median(essential)) <= reach)
    shown = np.append(essential, mle[is_near])
    return padded(np.array([shown.min(), shown.max()]))
