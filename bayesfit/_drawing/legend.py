"""The legend, which stands above the Axes so that it can cover no curve."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._drawing.labels import PLAIN_TEXT, shortened_apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.transforms import Bbox

POINTS_PER_INCH = 72
LETTERS_PER_INCH = 150
"""At a font size of one point, for small print. A letter is about half as wide as its size."""
HANDLE_LETTERS = 6
"""The width of an entry's line sample and the gaps around it, in letters."""
POWER_LETTERS = 6
"""The width of a tick label such as 2 x 10 to some power."""
MAX_ENTRY_LENGTH = 28
"""Letters of a user's label. Two such entries fit across a figure of the default width."""
LEAST_ROOM = 36
"""Letters. A remark is not wrapped more narrowly, even above narrow Axes."""
CELL_WIDTH = 1.3
"""Without a layout engine, a legend may reach over the gaps beside its Axes, to this width."""
MAX_SHARE = 0.6
"""The most of its Axes' height that a legend may take."""
SPACER = "room for the legend"


def legend_entry(label: str, **style: Any) -> "Line2D":
    """A legend entry that belongs to no single line of the picture."""
    from matplotlib.lines import Line2D

    return Line2D([], [], label=label, **style)


def legend_entries(lines: Iterable["Line2D"], labels: Iterable[object]) -> list["Line2D"]:
    """The lines' entries under users' labels. Matplotlib would hide one that starts with `_`."""
    return [
        legend_entry(text, color=line.get_color(), linestyle=line.get_linestyle())
        for line, text in zip(lines, shortened_apart(labels, MAX_ENTRY_LENGTH))
    ]


def add_legend(ax: "Axes", entries: Sequence[Any], remark: str | None) -> None:
    """In as many columns as fit, under the `remark` if there is one."""
    labels = [str(entry.get_label()) for entry in entries]
    room = width_in_letters(ax)
    if not _is_laid_out(ax):
        room = int(CELL_WIDTH * room)
    legend = ax.legend(
        entries,
        labels,
        title=None if remark is None else textwrap.fill(remark, max(room, LEAST_ROOM)),
        title_fontproperties={"size": "small", "style": "italic"},
        ncols=_columns_that_fit(labels, room),
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        frameon=False,
        borderaxespad=0.1,
        columnspacing=1.2,
        handlelength=1.6,
        labelspacing=0.3,
        fontsize="small",
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.update(PLAIN_TEXT)
    _keep_title_above(ax)
    if not _is_laid_out(ax) and ax.get_axes_locator() is None:
        ax.set_axes_locator(_BelowLegend(ax))


def _is_laid_out(ax: "Axes") -> bool:
    return ax.get_figure(root=True).get_layout_engine() is not None  # type: ignore[union-attr]


def width_in_letters(ax: "Axes") -> int:
    """That of the Axes, less what long tick labels will take once the figure is laid out."""
    pixels = ax.get_position(original=True).width * ax.figure.bbox.width
    font_size = ax.xaxis.label.get_fontproperties().get_size_in_points()
    letters = LETTERS_PER_INCH * pixels / ax.figure.dpi / font_size
    if not _is_laid_out(ax):
        return int(letters)
    if ax.get_yscale() == "log":  # whose labels are formulas, and far shorter than their source
        return int(letters - POWER_LETTERS)
    return int(letters - max((len(tick.get_text()) for tick in ax.get_yticklabels()), default=0))


def _columns_that_fit(labels: Sequence[str], room: int) -> int:
    """The columns of the legend with the fewest rows that is at most `room` letters wide."""
    widths = [len(label) + HANDLE_LETTERS for label in labels]
    for n_rows in range(1, len(labels)):
        count = math.ceil(len(labels) / n_rows)
        columns = np.array_split(widths, count)
        if sum(column.max() for column in columns) <= room:
            return count
    return 1


def _keep_title_above(ax: "Axes") -> None:
    """Matplotlib lifts a title above inset Axes but not above a legend, so an empty one follows."""
    if any(child.get_label() == SPACER for child in ax.child_axes):
        return
    spacer = ax.inset_axes((0, 1, 1, 0), label=SPACER, visible=False, in_layout=False)
    spacer.set_axes_locator(partial(_place_of_legend, ax))


def _place_of_legend(ax: "Axes", spacer: "Axes", renderer: Any) -> "Bbox":
    """As a share of the figure. The user may since have removed the legend."""
    box = (ax.get_legend() or ax).get_window_extent(renderer)
    return box.transformed(ax.figure.transSubfigure.inverted())


class _BelowLegend:
    """Places an Axes in a figure that has no layout engine: its legend takes the top of its cell.

    Otherwise the legend would run off the page, or over the Axes above.
    """

    def __init__(self, ax: "Axes") -> None:
        self.get_subplotspec = ax.get_subplotspec  # which tight_layout asks a locator for

    def __call__(self, ax: Any, renderer: Any) -> "Bbox":
        """Axes that share their y axis must stay level, so they all give the least room of any."""
        cell = ax.get_position(original=True)
        siblings = ax.get_shared_y_axes().get_siblings(ax)
        pixels = min(_height_above(own, renderer) for own in siblings)
        share = pixels / (cell.height * ax.figure.bbox.height)
        return cell.shrunk(1, 1 - min(share, MAX_SHARE))


def _height_above(ax: "Axes", renderer: Any) -> float:
    """Of the legend, in pixels. The user may have removed it, or moved it inside."""
    legend = ax.get_legend()
    return 0.0 if legend is None else max(legend.get_window_extent(renderer).y1 - ax.bbox.y1, 0.0)
