"""Each estimator's risk against the true value or the sample size."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    LOG_AXIS_RATIO,
    POSTERIOR,
    SERIES_COLOURS,
    axes_or_new,
    finish,
    finite_or_nan,
)
from bayesfit._drawing.labels import shortened
from bayesfit._errors import ModelError, listing, show
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HURTS = SERIES_COLOURS[1]
"""A red that stays apart from the prior's orange when it is pale."""
MEASURES = {
    "mse": "mean squared error",
    "bias": "bias",
    "variance": "variance",
    "coverage": "coverage",
    "undefined": "undefined share",
}
STYLES: dict[str, dict[str, Any]] = {
    "mle": {"label": "MLE", "color": LIKELIHOOD, "marker": "o"},
    "map": {"label": "MAP", "color": POSTERIOR, "marker": "o"},
    "mean": {"label": "posterior mean", "color": POSTERIOR, "linestyle": "--", "marker": "x"},
}
MOST_MARKED = 15
"""With more points, the line alone shows where they are."""
OFTEN_UNDEFINED = 0.005
"""A share of samples without an estimate that is worth saying in the legend."""
SAME = 1e-9
"""Two errors that differ by a smaller share are one, as they are under a flat prior."""


@quietly
def draw_risk(
    table: pd.DataFrame, parameter: Hashable | None, measure: str, *, ax: "Axes | None"
) -> "Axes":
    if measure not in MEASURES:
        raise ModelError(f"measure must be one of {listing(MEASURES)}, not {show(measure)}.")
    axis = _axis(table, measure)
    parameter = _parameter(table, parameter, axis)
    own = table.xs(parameter, level=-2)
    is_size = axis == "n" and own.index.levels[0].dtype.kind == "i"
    by_estimator = {name: rows.droplevel(-1).sort_index() for name, rows in own.groupby(level=-1)}

    ax = axes_or_new(ax)
    x = by_estimator[next(iter(by_estimator))].index.to_numpy(float)
    if is_size and x.max() > LOG_AXIS_RATIO * x.min():
        ax.set_xscale("log")
    drawn = {}
    for name in filter(by_estimator.__contains__, STYLES):
        drawn[name] = _draw_estimator(ax, x, by_estimator[name], measure, STYLES[name])
    if measure in ("mse", "variance") and {"mle", "map"} <= set(drawn):
        _shade_gains(ax, x, drawn["mle"], drawn["map"])
    _set_vertical_scale(ax, np.concatenate(list(drawn.values())), measure)
    xlabel = "n" if is_size else f"true {shortened(axis)}"
    return finish(ax, xlabel, f"{MEASURES[measure]} of {shortened(parameter, 18)}")


def _axis(table: pd.DataFrame, measure: str) -> Hashable:
    """The name of the one level that varies."""
    names = list(table.index.names)
    if names[-2:] != ["parameter", "estimator"] or measure not in table:
        raise ModelError("The first argument must be the table that bayesfit.risk made.")
    if len(names) == 2:
        raise ModelError(
            "There is nothing to draw the risk against. Give bayesfit.risk an array for n, or for "
            "one true value, as in {'p': np.linspace(0, 1, 51)}."
        )
    if len(names) > 3:
        raise ModelError(
            f"The table varies in {listing(names[:-2])}, and a picture shows one. Choose a value "
            f"of the others, as in table.xs({show(table.index[0][0])}, level={show(names[0])})."
        )
    return names[0]


def _parameter(table: pd.DataFrame, parameter: Hashable | None, axis: Hashable) -> Hashable:
    """By default the one whose true value varies, or else the first that is no intercept."""
    names = table.index.unique(level=-2).tolist()
    if parameter is None:
        return axis if axis in names else next((n for n in names if n != "intercept"), names[0])
    if parameter not in names:
        raise ModelError(f"There is no parameter {show(parameter)}. There are: {listing(names)}.")
    return parameter


def _draw_estimator(
    ax: "Axes", x: FloatArray, rows: pd.DataFrame, measure: str, style: dict[str, Any]
) -> FloatArray:
    """A simulation's values have bars of two Monte Carlo standard errors."""
    y = finite_or_nan(rows[measure])
    style = style | {"markersize": 4 if len(x) <= MOST_MARKED else 0}
    if measure != "undefined" and "undefined" in rows and rows["undefined"].max() > OFTEN_UNDEFINED:
        style["label"] += f" (missing in up to {rows['undefined'].max():.0%})"
    elif np.isinf(rows[measure]).any():
        style["label"] += " (infinite where not drawn)"
    ax.plot(x, y, **style)
    if f"{measure}_se" in rows:
        error = 2 * rows[f"{measure}_se"].to_numpy()
        least = -np.inf if measure == "bias" else y / 10  # which a log axis can show
        ax.vlines(x, np.maximum(y - error, least), y + error, color=style["color"], linewidth=0.8)
    return y


def _shade_gains(ax: "Axes", x: FloatArray, of_mle: FloatArray, of_map: FloatArray) -> None:
    gain = of_mle - of_map
    for sign, label, colour in ((1, "prior helps", POSTERIOR), (-1, "prior hurts", HURTS)):
        where = sign * gain > SAME * of_mle
        if where.any():
            style: dict[str, Any] = {"color": colour, "alpha": 0.18, "linewidth": 0, "label": label}
            ax.fill_between(x, of_mle, of_map, where=where, interpolate=True, **style)


def _set_vertical_scale(ax: "Axes", values: FloatArray, measure: str) -> None:
    values = values[np.isfinite(values)]
    if measure in ("bias", "coverage") or not len(values):
        return
    is_wide = values.min() > 0 and values.max() > LOG_AXIS_RATIO * values.min()
    if is_wide and measure != "undefined":
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
