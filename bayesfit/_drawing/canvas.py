"""Colours, axes, labels and legends that all the pictures share."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# The three hues are from Okabe and Ito's palette, which stays distinct under colour blindness.
PRIOR = "#E69F00"
LIKELIHOOD = "#009E73"
POSTERIOR = "#0072B2"
NEUTRAL = "#888888"
CURVE_COLOURS = (POSTERIOR, "#D55E00", "#CC79A7", "#56B4E9", PRIOR, "#555555")
"""For curves of one kind in one picture: that palette without the likelihood's green."""

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties that keep a $ in a user's label from starting a formula."""

POINTS_PER_INCH = 72
MARGIN_INCHES = 1.6
"""The height that a figure of labelled rows needs besides them, for its legend and x axis."""
ROW_HEIGHT = 1.6
"""The height of one labelled row, in font sizes."""
LETTERS_PER_INCH = 145
"""At a font size of one point. An average letter is about half as wide as the font size."""
LEGEND_HANDLE_LETTERS = 6
"""The width of a legend entry's line sample and the gaps around it, in letters."""
POWER_LETTERS = 6
"""The width of a tick label such as 2 x 10 to some power."""
LEGEND_ROW_HEIGHT = 1.3
"""The height of one row of a legend, in font sizes."""
LEGEND_PADDING = 0.8
"""The space above and below a legend's rows together, in font sizes."""
MAX_LEGEND_SHARE = 0.5
"""The most of the axes' height that is cleared for a legend. A taller one covers some data."""
N_COLOURS = 10
"""The length of matplotlib's default colour cycle."""
X_TICK_BINS = 6
"""Few enough that the long tick labels of a narrow window, such as 0.2999985, do not overlap."""
LOG_AXIS_RATIO = 30
"""Sample sizes that differ by more than this factor get a log axis, to spread the small ones."""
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


def line_style(number: int) -> str:
    """The dashes of the line with this number, which tell lines apart once colours repeat."""
    styles = ("-", "--", ":")
    return styles[number // N_COLOURS % len(styles)]


# Labels


def shortened(label: object, max_length: int = 32) -> str:
    """A label on one line, cut in the middle, since long labels often differ only at one end."""
    parts = label if isinstance(label, tuple) else (label,)
    words = ", ".join(map(str, parts)).split()
    line = " ".join(words)
    if len(line) <= max_length:
        return line
    half = max_length // 2
    return f"{line[:half]}\u2026{line[1 - half :]}"


def percent(level: float) -> str:
    """The level 0.95 as "95%"."""
    return f"{100 * level:g}%"


def legend_entry(label: str, **style: Any) -> "Line2D":
    """A legend entry that belongs to no single line of the picture."""
    from matplotlib.lines import Line2D

    return Line2D([], [], label=label, **style)


def legend_entry_for(line: "Line2D", label: object) -> "Line2D":
    """A line's entry under a user's label. Matplotlib would hide one that starts with `_`."""
    return legend_entry(
        shortened(label, max_length=24), color=line.get_color(), linestyle=line.get_linestyle()
    )


def finish(
    ax: "Axes", xlabel: object, ylabel: object, extra_entries: Iterable["Line2D"] = ()
) -> "Axes":
    """Label the axes, and add a legend of all that has a label and of the `extra_entries`."""
    ax.set_xlabel(shortened(xlabel, max_length=60), **PLAIN_TEXT)
    ax.set_ylabel(shortened(ylabel, max_length=50), **PLAIN_TEXT)
    labelled, _ = ax.get_legend_handles_labels()
    entries = [*labelled, *extra_entries]
    if entries:
        _add_legend(ax, entries)
    return ax


def _add_legend(ax: "Axes", entries: Sequence[Any]) -> None:
    """Lay the legend out along the top, and raise the y limit so that it covers no data."""
    labels = [str(entry.get_label()) for entry in entries]
    pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    width, height = pixels / ax.figure.dpi
    font_size = ax.xaxis.label.get_fontproperties().get_size_in_points()

    # Long tick labels will take their room from the axes once the figure is laid out.
    tick_letters = max((len(tick.get_text()) for tick in ax.get_yticklabels()), default=0)
    if ax.get_yscale() == "log":  # whose labels are formulas, and far shorter than their source
        tick_letters = POWER_LETTERS
    columns = _columns_that_fit(labels, LETTERS_PER_INCH * width / font_size - tick_letters)
    legend = ax.legend(
        entries,
        labels,
        ncols=columns,
        loc="upper center",
        edgecolor="none",
        framealpha=0.9,
        borderaxespad=0.2,
        columnspacing=1.2,
        handlelength=1.6,
        fontsize="small",
    )
    for text in legend.get_texts():
        text.update(PLAIN_TEXT)

    rows = math.ceil(len(labels) / columns)
    legend_points = (LEGEND_ROW_HEIGHT * rows + LEGEND_PADDING) * font_size
    share = min(MAX_LEGEND_SHARE, legend_points / (POINTS_PER_INCH * height))
    scale = ax.yaxis.get_transform()  # which may be a log
    bottom, top = scale.transform(ax.get_ylim())
    ax.set_ylim(*scale.inverted().transform([bottom, top + (top - bottom) * share / (1 - share)]))


def _columns_that_fit(labels: Sequence[str], room: float) -> int:
    """The most columns in which a legend is at most `room` letters wide, and at least one."""
    widths = [len(label) + LEGEND_HANDLE_LETTERS for label in labels]
    for count in range(len(labels), 1, -1):
        columns = np.array_split(widths, count)
        if sum(column.max() for column in columns) <= room:
            return count
    return 1
