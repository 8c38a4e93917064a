"""A regression's expected response along one column, with the other columns held still."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Place, dense, numbers
from bayesfit._data.frames import Frame, as_frame
from bayesfit._data.span import Span
from bayesfit._drawing.along import EVEN_POINTS, points_along, suits_log_axis
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    SERIES_COLOURS,
    axes_or_new,
    finish,
)
from bayesfit._drawing.labels import percent, shortened
from bayesfit._drawing.legend import legend_entries, legend_entry
from bayesfit._drawing.observed import response_name
from bayesfit._drawing.responses import Responses, responses_for
from bayesfit._drawing.scatter import draw_scatter, given_scatter, kept_scatter, scatter_of_values
from bayesfit._drawing.subject import classes_of
from bayesfit._errors import DataError, ModelError, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.new_rows import SIZES
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

SEARCHED_POINTS = 16
"""Enough to follow the width of a predictive band, which changes slowly."""
BAND_DRAWS = 4000
"""The posterior draws behind the credible band. A 95% band's ends are off by about 4% of an sd."""
MAX_CLASSES = len(SERIES_COLOURS)
"""Each class's curves have a colour of their own."""


def has_own_curve(estimation: Estimation) -> bool:
    """Whether the fit can be drawn along its only column, with nothing more from the user."""
    span = _fitted_span(estimation)
    predicts = estimation.model.regression is not None or estimation.schema.has_group_terms
    if span is None or span.least == span.greatest or not predicts:
        return False
    if len(classes_of(estimation) or ()) > MAX_CLASSES:
        return False
    (name,) = _variables(estimation)
    try:
        responses_for(estimation, pd.DataFrame({name: np.linspace(*span, EVEN_POINTS)}))
    except DataError:  # the formula has no value between some rows, as C(round(x)) may not
        return False
    return True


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
    name = _column_to_follow(estimation, x)
    classes = classes_of(estimation)
    if classes is not None and len(classes) > MAX_CLASSES:
        raise ModelError(f"Over {MAX_CLASSES} classes cannot be told apart. Use plots.forest.")
    given_x = _given_x(name, x, frame)
    span = _fitted_span(estimation) if given_x is None else (np.nanmin(given_x), np.nanmax(given_x))
    if span is None or (frame is None and len(_variables(estimation)) > 1):
        raise _needs_data(estimation)
    held = {} if frame is None else _held_columns(estimation, frame, name)

    def responses_at(x: FloatArray) -> Responses:
        return responses_for(estimation, pd.DataFrame({name: x, **held})[_variables(estimation)])

    along = points_along(span[0], span[1], lambda x: dense(responses_at(x).new.X))
    curves = responses_at(along)
    map_curve, mle = curves.at("map"), curves.at("mle")

    if given_x is None:
        scatter = kept_scatter(estimation, along, dense(curves.new.X))
    elif frame is not None:
        scatter = given_scatter(estimation, frame, given_x)
    else:
        scatter = None if y is None else scatter_of_values(estimation, given_x, y)

    if scatter is not None and _is_score(estimation):
        scatter = scatter._replace(y=np.where(scatter.y > 0, 1.0, -1.0))

    ax = axes_or_new(ax)
    if suits_log_axis(along):
        ax.set_xscale("log")
    if _has_proper_posterior(estimation):
        _draw_predictive_band(ax, estimation, along, map_curve[:, 0], responses_at, level)
        _draw_credible_bands(ax, along, curves, level)
    if scatter is not None:
        draw_scatter(ax, scatter, classes)
    entries = []
    if classes is None:
        _draw_estimates(ax, along, map_curve, mle)
    else:
        entries = _draw_classes(ax, along, map_curve, mle, classes)
    return finish(ax, name, _y_label(estimation), entries, _remark(estimation, map_curve, mle))


# What the curve runs along


def _variables(estimation: Estimation) -> list[Hashable]:
    """The columns that a prediction needs."""
    design = estimation.schema.design
    if design is None:
        return list(estimation.data.features)
    return list(design.variables(with_response=False))


def _holds_labels(estimation: Estimation, name: Hashable) -> bool:
    design = estimation.schema.design
    return design is not None and design.holds_labels(str(name))


def _fitted_span(estimation: Estimation) -> Span | None:
    """The range of a regression's only column. A saved file may hold the rows without it."""
    data = estimation.data
    is_plain = len(data.features) == 1 and list(data.features) == _variables(estimation)
    if data.span is None and is_plain and data.rows is not None and data.n.any():
        x = dense(data.rows.whole.unshifted)
        return Span(x.min(), x.max())
    return data.span


def _column_to_follow(estimation: Estimation, x: Any) -> Hashable:
    """The column that `x` names, or else the only one, if a curve can be drawn along it."""
    variables = _variables(estimation)
    if not variables:
        raise ModelError("A curve needs a regression on a column. Use plots.update.")
    is_named = isinstance(x, str)
    name = x if is_named else variables[0]
    if name not in variables or not (is_named or len(variables) == 1):
        raise _needs_data(estimation)
    if _holds_labels(estimation, name):
        raise ModelError(
            f"A curve runs along a number, and {name!r} is a category. Use plots.forest."
        )
    return name


def _needs_data(estimation: Estimation) -> ModelError:
    columns = listing(_variables(estimation))
    return ModelError(f"A curve runs along one of the columns {columns}: give x and data=.")


def _given_x(name: Hashable, x: Any, frame: Frame | None) -> FloatArray | None:
    if frame is not None:
        x = frame.column(name)
    elif x is None or isinstance(x, str):
        return None
    return np.asarray(numbers(x, name, Place()).values)


def _held_columns(estimation: Estimation, frame: Frame, name: Hashable) -> dict[Hashable, Any]:
    """Each other column's mean, or its commonest label."""
    held = {}
    for other in _variables(estimation):
        if other == name:
            continue
        values = pd.Series(frame.column(other))
        is_label = _holds_labels(estimation, other)
        held[other] = values.mode()[0] if is_label else values.astype(float).mean()
    return held


# What is drawn


def _has_proper_posterior(estimation: Estimation) -> bool:
    if not estimation.inference.has_posterior:
        return False
    medians = estimation.posterior.distribution.quantile(0.5)
    return bool(np.isfinite(medians).all())


def _draw_predictive_band(
    ax: "Axes",
    estimation: Estimation,
    along: FloatArray,
    map_curve: FloatArray,
    responses_at: Callable[[FloatArray], Responses],
    level: float,
) -> None:
    """Shade where a new row should lie, unless that depends on its size or its se, or is a class.

    Unless the noise is Gaussian, each end takes a slow search. They are then found at a few
    points, and their distance from the MAP's curve is interpolated.
    """
    has_sizes = any(role in estimation.schema.roles for role in (*SIZES, "se"))
    if estimation.schema.response not in ("number", "positive") or has_sizes:
        return
    count = len(along) if estimation.likelihood.is_linear else SEARCHED_POINTS
    searched = np.unique(np.linspace(0, len(along) - 1, count).round().astype(int))
    centre = np.nan_to_num(map_curve)
    ends = responses_at(along[searched]).predictive().equal_tailed(level)
    lower, upper = (
        centre + np.interp(np.arange(len(along)), searched, np.ravel(end) - centre[searched])
        for end in ends
    )
    label = f"{percent(level)} predictive"
    ax.fill_between(along, lower, upper, color=POSTERIOR, alpha=0.12, linewidth=0, label=label)


def _draw_credible_bands(ax: "Axes", along: FloatArray, curves: Responses, level: float) -> None:
    """Shade where the expected response should lie, or each class's probability."""
    expected = curves.draws(np.random.default_rng(0), BAND_DRAWS)
    lower, upper = np.quantile(expected, [(1 - level) / 2, (1 + level) / 2], axis=0)
    n_outputs = expected.shape[-1]
    style: dict[str, Any] = {"alpha": 0.3 if n_outputs == 1 else 0.15, "linewidth": 0}
    for k, colour in enumerate(SERIES_COLOURS[:n_outputs]):
        label = f"{percent(level)} credible" if k == 0 else ""
        ax.fill_between(along, lower[:, k], upper[:, k], color=colour, label=label, **style)


def _draw_estimates(
    ax: "Axes", along: FloatArray, map_curve: FloatArray, mle_curve: FloatArray
) -> None:
    """The limits are fixed before the MLE is drawn, so that a wild one runs out of the picture."""
    ax.plot(along, map_curve[:, 0], color=POSTERIOR, label="MAP")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    if np.isfinite(mle_curve).all():
        ax.plot(along, mle_curve[:, 0], "--", color=LIKELIHOOD, label="MLE")


def _draw_classes(
    ax: "Axes",
    along: FloatArray,
    map_curves: FloatArray,
    mle_curves: FloatArray,
    classes: Sequence[Hashable],
) -> list["Line2D"]:
    """Each class's probability in its own colour. Gives the legend's entries."""
    lines = []
    for of_map, of_mle, colour in zip(map_curves.T, mle_curves.T, SERIES_COLOURS):
        lines += ax.plot(along, of_map, color=colour)
        ax.plot(along, of_mle, "--", color=colour, linewidth=1)
    ax.set_yticks(np.linspace(0, 1, 5))  # and none among the rows' ticks, which stand above 1
    of_estimates = [
        legend_entry("MAP", color=NEUTRAL),
        legend_entry("MLE", color=NEUTRAL, linestyle="--", linewidth=1),
    ]
    return [*of_estimates, *legend_entries(lines, classes)]


def _remark(estimation: Estimation, map_curve: FloatArray, mle_curve: FloatArray) -> str | None:
    curves = {"the MLE": mle_curve, "the MAP": map_curve}
    missing = [name for name, curve in curves.items() if not np.isfinite(curve).all()]
    if missing:
        return f"There is no curve for {' or '.join(missing)}: see the fit's notes."
    if "separation" in [note.code for note in estimation.notes(posterior=False, evidence=False)]:
        return "The MLE is infinite. Its curve shows where the coefficients are heading."
    return None


def _is_score(estimation: Estimation) -> bool:
    """A classification loss predicts a score, for which the two classes stand at -1 and 1."""
    return estimation.schema.response == "binary" and not estimation.model.function.is_likelihood


def _y_label(estimation: Estimation) -> str:
    label = shortened(response_name(estimation), max_length=21)
    if classes_of(estimation) is not None:
        label = f"P({label})"
    elif _is_score(estimation):
        label = f"score for {label}"
    elif "trials" in estimation.schema.roles:
        label += " per trial"
    elif "exposure" in estimation.schema.roles:
        label += " per unit"
    return f"{label} in a typical group" if estimation.schema.has_group_terms else label
