"""The colours and the axes that all the pictures share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesfit._drawing.labels import PLAIN_TEXT, shortened
from bayesfit._drawing.legend import POINTS_PER_INCH, add_legend
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# The three hues are from Okabe and Ito's palette, which stays distinct under colour blindness.
PRIOR = "#E69F00"
LIKELIHOOD = "#009E73"
POSTERIOR = "#0072B2"
NEUTRAL = "#888888"
DATA = "#666666"
SERIES_COLOURS = (POSTERIOR, "#C1272D", "#56B4E9", "#AA4499", "#8C564B", "#E8A0BF", "#7B68EE")
"""For groups, coefficients and solvers. None is the prior's orange, the MLE's green or a grey, and
all show on a dark background too."""
PRIOR_COLOURS = (PRIOR, "#D55E00", "#7F4F00", "#F2CE7E")
"""Shades of orange, for several priors in one picture."""

MARGIN_INCHES = 1.6
"""The height that a figure of labelled rows needs besides them, for its legend and x axis."""
ROW_HEIGHT = 1.6
"""The height of one labelled row, in font sizes."""
X_TICK_BINS = 6
"""Few enough that the long tick labels of a narrow window, such as 0.2999985, do not overlap."""
LOG_AXIS_RATIO = 30
"""Sample sizes that differ by more than this factor get a log axis, to spread the small ones."""
LETTERS_ALONG_AXIS = 45
"""So many fit side by side in half a page."""
WINDOW_PADDING = 0.05
"""The share of a window's width that is added on each side, as matplotlib's margins do."""


def axes_or_new(ax: "Axes | None", rows: int = 0) -> "Axes":
    """The given Axes, or those of a new figure that is tall enough for `rows` labelled rows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    width, height = pyplot.rcParams["figure.figsize"]
    if rows:
        row_inches = ROW_HEIGHT * pyplot.rcParams["font.size"] / POINTS_PER_INCH
        height = max(height / 2, MARGIN_INCHES + rows * row_inches)
    _, new = pyplot.subplots(figsize=(width, height), layout="constrained")
    return new


def padded(window: FloatArray) -> FloatArray:
    """An axis's two limits, moved a little apart. A single point gets some room as well."""
    width = np.ptp(window) or abs(window[0]) or 1
    return window + WINDOW_PADDING * width * np.array([-1, 1])


def finite_or_nan(values: ArrayLike) -> FloatArray:
    """The values with NaN for ±inf, which leaves a gap in a line or a band."""
    return np.where(np.isfinite(values), values, np.nan)


def name_x_ticks(ax: "Axes", places: ArrayLike, names: list[str]) -> None:
    """Users' labels along the x axis, turned upright if they would not fit side by side."""
    ax.set_xticks(places, names, **PLAIN_TEXT)
    if len(names) * max(map(len, names)) > LETTERS_ALONG_AXIS:
        ax.tick_params("x", labelrotation=90, labelsize="small")


def series_style(number: int) -> dict[str, Any]:
    """The colour of the line with this number, and dashes to tell it apart once colours repeat."""
    dashes = ("-", "-.")
    rounds, position = divmod(number, len(SERIES_COLOURS))
    return {"color": SERIES_COLOURS[position], "linestyle": dashes[rounds % len(dashes)]}


def finish(
    ax: "Axes",
    xlabel: object,
    ylabel: object,
    extra_entries: Iterable["Line2D"] = (),
    remark: str | None = None,
) -> "Axes":
    """Label the axes, and add a legend of all that has a label and of the `extra_entries`.

    A `remark` explains what the picture would otherwise leave a reader to wonder about.
    """
    ax.set_xlabel(shortened(xlabel, max_length=60), **PLAIN_TEXT)
    ax.set_ylabel(shortened(ylabel, max_length=40), **PLAIN_TEXT)
    labelled, _ = ax.get_legend_handles_labels()
    entries = [*labelled, *extra_entries]
    if entries:
        add_legend(ax, entries, remark)
    return ax
