"""Predicted categories: a bar for each, or for several rows a stack of them in each row."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit._drawing.canvas import NEUTRAL, POSTERIOR, SERIES_COLOURS, axes_or_new, finish
from bayesfit._drawing.labels import PLAIN_TEXT, shortened, shortened_apart
from bayesfit._drawing.legend import MAX_ENTRY_LENGTH, legend_entry
from bayesfit._numeric import FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 30
"""More bars with labels make a figure taller than a page."""
MAX_STACKED = len(SERIES_COLOURS)
"""Each has a colour, and all the other categories are grey."""
OTHERS = "all others"


def draw_categories(
    expected: FloatArray, categories: pd.Index, rows: pd.Index | None, ax: "Axes | None"
) -> "Axes":
    """The `expected` count of each category in each row, which for one observation is a chance."""
    totals = expected.sum(axis=1)
    is_one_observation = np.allclose(totals[np.isfinite(totals)], 1)
    xlabel = "probability" if is_one_observation else "expected count"
    if rows is None or len(rows) == 1:
        return _draw_bars(*_with_others(expected, categories, MAX_BARS), xlabel, ax)
    return _draw_stacks(*_with_others(expected, categories, MAX_STACKED), rows, xlabel, ax)


def _with_others(
    expected: FloatArray, categories: pd.Index, most: int
) -> tuple[FloatArray, list[str]]:
    """The columns of the `most` frequent categories, in order, and then one for all the rest."""
    kept: IntArray = np.sort(np.argsort(-np.nansum(expected, axis=0), kind="stable")[:most])
    names = shortened_apart(categories[kept], MAX_ENTRY_LENGTH)
    if len(kept) == len(categories):
        return expected, names
    rest = np.delete(expected, kept, axis=1).sum(axis=1)
    return np.column_stack([expected[:, kept], rest]), [*names, OTHERS]


def _draw_bars(expected: FloatArray, names: list[str], xlabel: str, ax: "Axes | None") -> "Axes":
    ax = axes_or_new(ax, rows=len(names))
    ax.barh(range(len(names)), expected[0], height=0.6, color=POSTERIOR)
    ax.set_yticks(range(len(names)), names, **PLAIN_TEXT)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return finish(ax, xlabel, "category")


def _draw_stacks(
    expected: FloatArray, names: list[str], rows: pd.Index, xlabel: str, ax: "Axes | None"
) -> "Axes":
    """Too many rows to label are put in order of the category that they favour."""
    is_labelled = len(rows) <= MAX_BARS
    ax = axes_or_new(ax, rows=len(rows) if is_labelled else 0)
    if is_labelled:
        ax.set_yticks(range(len(rows)), shortened_apart(rows), **PLAIN_TEXT)
    else:
        mean_position = expected @ np.arange(len(names)) / expected.sum(axis=1)
        expected = expected[np.argsort(mean_position)]

    y = np.arange(len(rows))
    ends = np.cumsum(expected, axis=1)
    entries = []
    for j, name in enumerate(names):
        colour = SERIES_COLOURS[j] if j < MAX_STACKED else NEUTRAL
        starts = ends[:, j] - expected[:, j]
        if is_labelled:
            ax.barh(y, expected[:, j], left=starts, height=0.7, color=colour)
        else:
            ax.fill_betweenx(y, starts, ends[:, j], step="mid", color=colour, linewidth=0)
        entries.append(legend_entry(name, color=colour, marker="s", linestyle="none"))
    ax.set(xlim=(0, np.nanmax(ends)), ylim=(len(rows) - 0.4, -0.6))
    return finish(ax, xlabel, row_label(rows) if is_labelled else "rank", entries)


def row_label(rows: pd.Index, unnamed: str = "row") -> str:
    """What the rows of a table are: the keys of its groups, if they have names."""
    keys = tuple(name for name in rows.names if name is not None)
    return shortened(keys) if keys else unnamed
