"""The observed rows beside a regression's curve: those that are given, or those that it kept."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfit._data.column import Column, Place, dense, numbers
from bayesfit._data.converting import convert
from bayesfit._data.frames import Frame
from bayesfit._data.labels import positions
from bayesfit._drawing.canvas import DATA, SERIES_COLOURS
from bayesfit._drawing.observed import read_observed
from bayesfit._drawing.subject import classes_of
from bayesfit._errors import DataError
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_VECTOR_POINTS = 2000
"""More data points than this are saved as a bitmap, which keeps a PDF or an SVG small."""
MAX_LARGE_POINTS = 200
"""More points than this are drawn small and faint, so that the curves show through them."""
RUG_STEP = 0.035
"""Each class's rows are ticks in a line of their own. The lines are this far apart, above 1."""


class Scatter(NamedTuple):
    x: FloatArray
    y: FloatArray
    """The responses, per trial or per unit of exposure, or else the numbers of their classes."""
    censored: Any = False


def given_scatter(estimation: Estimation, frame: Frame, x: FloatArray) -> Scatter | None:
    """The complete rows of a frame, whose column along the curve is x. None if it lacks y."""
    if _lacks_response(estimation, frame):
        return None
    batch = read_observed(estimation, frame, with_se=False)
    if batch.place.kept is not None:
        x = x[batch.place.kept]
    size = batch.get("trials", batch.get("exposure", 1))
    return Scatter(x, _responses(estimation, batch.y) / size, batch.get("censored", False))


def _lacks_response(estimation: Estimation, frame: Frame) -> bool:
    """If y came as values, there is no telling, and reading the frame says so."""
    design, name = estimation.schema.design, estimation.schema.response_name
    if design is None:
        return name is not None and not frame.headers.has(name)
    return not all(map(frame.headers.has, design.response.columns))


def scatter_of_values(estimation: Estimation, x: FloatArray, y: Any) -> Scatter:
    """Words such as "yes" are read as the fit read them. Numbers are drawn as they are."""
    are_numbers = pd.api.types.is_numeric_dtype(pd.Series(np.ravel(y)).infer_objects())
    if are_numbers and classes_of(estimation) is None:
        values = numbers(y, "y", Place()).values
    else:
        values = _responses(estimation, convert(estimation.schema, "y", "y", y, Place()))
    if len(values) != len(x):
        raise DataError(f"x has {len(x)} values, but y has {len(values)}.")
    return Scatter(x, values)


def _responses(estimation: Estimation, y: Column) -> FloatArray:
    """Classes are numbered as in the fit, of whose classes y may have only some."""
    if y.levels is None:
        return np.asarray(y.values)
    return positions(estimation.data.classes, y.levels)[y.values].astype(float)


def kept_scatter(estimation: Estimation, along: FloatArray, design: FloatArray) -> Scatter | None:
    """The rows that the fit kept, if their place on the x axis can be told.

    A formula's rows hold its columns, such as log(dose), and not the dose. `design` has those at
    the points `along` the curve. A sum of them that only rises there gives x back.
    """
    rows = estimation.data.rows
    weights = _rising_sum(along, design)
    if rows is None or not rows.is_local or weights is None:
        return None
    block = rows.whole
    x = np.interp(dense(block.unshifted) @ weights, design @ weights, along)
    size = block.inputs.get("trials", block.inputs.get("exposure", 1))
    return Scatter(x, block.y / size, block.inputs.get("censored", False))


def _rising_sum(along: FloatArray, design: FloatArray) -> FloatArray | None:
    """Its weights: of one column, or else of the sum that is nearest to x, as for a spline."""
    alone = np.diag(np.sign(design[-1] - design[0]))
    nearest = np.linalg.lstsq(design - design.mean(axis=0), along - along.mean())[0]
    rising = (own for own in (*alone, nearest) if (np.diff(design @ own) > 0).all())
    return next(rising, None)


def draw_scatter(ax: "Axes", scatter: Scatter, classes: Sequence[Hashable] | None) -> None:
    """Dots, with arrowheads for censored rows. Rows with a class are ticks in its colour."""
    x, y, censored = scatter
    is_few = len(x) <= MAX_LARGE_POINTS
    style: dict[str, Any] = {
        "linestyle": "none",
        "markersize": 4.5 if is_few else 2.5,
        "alpha": 0.9 if is_few else 0.4,
        "rasterized": len(x) > MAX_VECTOR_POINTS,
        "zorder": 1.5,
    }
    if classes is not None:
        for k, colour in enumerate(SERIES_COLOURS[: len(classes)]):
            own = x[y == k]
            ax.plot(
                own, np.full(len(own), 1 + RUG_STEP * (k + 1)), marker="|", color=colour, **style
            )
        return
    is_censored = np.broadcast_to(censored, x.shape).astype(bool)
    ax.plot(x[~is_censored], y[~is_censored], marker="o", color=DATA, label="data", **style)
    if is_censored.any():
        style |= {"marker": "^", "color": DATA, "markerfacecolor": "white", "label": "censored"}
        ax.plot(x[is_censored], y[is_censored], **style)
