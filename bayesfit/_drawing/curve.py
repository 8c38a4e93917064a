"""A regression's expected response along one column, with the other columns held still."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfit._data.column import Place, dense, numbers
from bayesfit._data.frames import Frame, as_frame
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    axes_or_new,
    finish,
    percent,
    shortened,
)
from bayesfit._drawing.observed import read_observed, response_name
from bayesfit._drawing.responses import Responses, responses_for
from bayesfit._drawing.subject import has_several_outputs
from bayesfit._errors import ModelError, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.new_rows import SIZES
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_POINTS = 120
"""Enough for a smooth curve. Each point costs a search for the predictive band's two ends."""
BAND_DRAWS = 4000
"""The posterior draws behind the credible band. A 95% band's ends are off by about 4% of an sd."""
MAX_VECTOR_POINTS = 2000
"""More data points than this are saved as a bitmap, which keeps a PDF or an SVG small."""


class _Scatter(NamedTuple):
    """The data to draw, and the values at which the other columns are held."""

    x: Any
    y: Any
    held: dict[Hashable, Any]


def kept_column(estimation: Estimation) -> FloatArray | None:
    """The values of a regression's only column, if the fit kept them and did not transform them."""
    rows = estimation.data.rows
    if rows is None or not rows.is_local or estimation.n < 2:
        return None
    features = estimation.data.features
    if len(features) != 1 or tuple(_variables(estimation)) != features:
        return None
    return dense(rows.whole.unshifted)[:, 0]


@quietly
def draw_curve(
    estimation: Estimation,
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """One group's MAP and MLE curves, with their bands and the data."""
    frame = None if data is None else as_frame(data)
    if x is None and frame is None:
        x = kept_column(estimation)
    name = _column_to_follow(estimation, x, has_frame=frame is not None)
    scatter = _Scatter(x, y, {}) if frame is None else _scatter_of(estimation, frame, name)
    observed_x = numbers(scatter.x, name, Place()).values
    along = np.linspace(np.nanmin(observed_x), np.nanmax(observed_x), CURVE_POINTS)
    columns = pd.DataFrame({name: along, **scatter.held})
    is_mixed = estimation.schema.has_group_terms
    curves = responses_for(estimation, columns[_variables(estimation)])

    ax = axes_or_new(ax)
    if _has_proper_posterior(estimation):
        _draw_bands(ax, estimation, along, curves, level)
    if scatter.y is not None:
        is_many = len(observed_x) > MAX_VECTOR_POINTS
        ax.plot(
            observed_x, scatter.y, ".", color=NEUTRAL, label="data", rasterized=is_many, zorder=1.5
        )
    ax.plot(along, curves.at("map"), color=POSTERIOR, label="MAP")
    ax.set_ylim(ax.get_ylim())  # fixed now, so that a wild MLE runs out of the picture
    if curves.has_mle:
        ax.plot(along, curves.at("mle"), "--", color=LIKELIHOOD, label="MLE")
    ax.set_xlim(ax.get_xlim())
    response = response_name(estimation)
    return finish(ax, name, f"{shortened(response)} in a typical group" if is_mixed else response)


def _variables(estimation: Estimation) -> list[Hashable]:
    """The columns that a prediction needs."""
    design = estimation.schema.design
    if design is None:
        return list(estimation.data.features)
    return list(design.variables(with_response=False))


def _holds_labels(estimation: Estimation, name: Hashable) -> bool:
    design = estimation.schema.design
    return design is not None and design.holds_labels(str(name))


def _column_to_follow(estimation: Estimation, x: Any, has_frame: bool) -> Hashable:
    """The column that `x` names, or else the only one, if a curve can be drawn along it."""
    variables = _variables(estimation)
    if not variables:
        raise ModelError("A curve needs a regression on a column. Use plots.update.")
    name: Hashable = None
    if isinstance(x, str):
        name = x
    elif len(variables) == 1:
        name = variables[0]
    x_is_values = x is not None and not isinstance(x, str)
    if name not in variables or not (has_frame or x_is_values):
        raise ModelError(
            f"A curve runs along one of the columns {listing(variables)}: give x and data=."
        )
    if _holds_labels(estimation, name):
        raise ModelError(
            f"A curve runs along a number, and {name!r} is a category. Use plots.forest."
        )
    if has_several_outputs(estimation):
        raise ModelError("A curve shows one response, and softmax has several. Use plots.forest.")
    return name


def _scatter_of(estimation: Estimation, frame: Frame, name: Hashable) -> _Scatter:
    """The frame's complete rows, with a count shown per trial or per unit of exposure."""
    columns = {other: pd.Series(frame.column(other)) for other in _variables(estimation)}
    x = columns.pop(name)
    held = {}
    for other, values in columns.items():
        if _holds_labels(estimation, other):
            held[other] = values.mode()[0]
        else:
            held[other] = values.astype(float).mean()
    batch = read_observed(estimation, frame, with_se=False)
    if batch.place.kept is not None:
        x = x.iloc[batch.place.kept]
    size = batch.get("trials", batch.get("exposure", 1))
    return _Scatter(x, batch.y.values / size, held)


def _has_proper_posterior(estimation: Estimation) -> bool:
    if not estimation.inference.has_posterior:
        return False
    medians = estimation.posterior.distribution.quantile(0.5)
    return bool(np.isfinite(medians).all())


def _draw_bands(
    ax: "Axes", estimation: Estimation, along: FloatArray, curves: Responses, level: float
) -> None:
    """Shade where a new observation should lie, and more darkly where its expectation should.

    The first is left out for a class, and where the range depends on a row's size or its se.
    """
    style: dict[str, Any] = {"color": POSTERIOR, "linewidth": 0}
    has_sizes = any(role in estimation.schema.roles for role in (*SIZES, "se"))
    if estimation.schema.response == "number" and not has_sizes:
        lower, upper = curves.predictive().equal_tailed(level)
        label = f"{percent(level)} predictive"
        ax.fill_between(along, lower.ravel(), upper.ravel(), alpha=0.12, label=label, **style)

    expected = curves.draws(np.random.default_rng(0), BAND_DRAWS)
    lower, upper = np.quantile(expected, [(1 - level) / 2, (1 + level) / 2], axis=0)
    ax.fill_between(along, lower, upper, alpha=0.3, label=f"{percent(level)} credible", **style)
