"""Rows of estimates with their intervals, on scales at which every row can be seen."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    X_TICK_BINS,
    axes_or_new,
    finish,
    finite_or_nan,
    padded,
)
from bayesfit._drawing.curves import in_digits
from bayesfit._drawing.labels import MAX_LENGTH, PLAIN_TEXT, percent, shortened, shortened_apart
from bayesfit._drawing.legend import width_in_letters
from bayesfit._numeric import FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LABELLED_ROWS = 100
"""This many rows make a figure two feet tall. More are drawn as one band, against their rank."""
BAND_POINTS = 200
"""About the height of such a band, in points, which its rows' markers share."""
MLE_REACH = 2
"""How far an MLE may widen the window: this many times the intervals' range from their middle."""
LEAST_REACH = 1 / 20
"""A row that stays within this share of the window from zero looks like a dot at zero."""
GAP_LETTERS = 3
"""Between a row's interval and its figures."""
MAX_TEXT_SHARE = 0.65
"""The most of the Axes' width that those figures may take."""
SKEWED = 0.1
"""If a mean is this share of its interval from the MAP, the means that rank the rows are drawn."""
SHORT_LENGTH = 24
"""Letters of a row's label, where its figures stand on the other side."""
DRAWN = ["map", "lower", "upper"]


def hides_rows(table: pd.DataFrame) -> bool:
    """Whether some rows are so much smaller than others that one axis would not show them."""
    reaches = _reaches(table)
    reaches = reaches[reaches > 0]
    return len(reaches) > 1 and bool(reaches.min() < LEAST_REACH * reaches.max())


def _reaches(table: pd.DataFrame) -> FloatArray:
    """How far from zero each row's estimate and interval go."""
    return np.asarray(np.nan_to_num(abs(finite_or_nan(table[DRAWN]))).max(axis=1))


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
    has_own_scales: bool = False,
) -> "Axes":
    """The `kept` rows of a table of `estimates`, from the top down, under its index's labels.

    `dot` is the legend's name for what the column `map` holds. Rows get scales of their own if
    asked to. So they do if one linear axis would hide some, unless a log axis can show them.
    """
    rows = table.iloc[kept]
    is_labelled = len(rows) <= most_labelled
    is_hiding = hides_rows(rows)
    is_positive = not (rows[["lower", "upper"]] <= 0).any(axis=None)
    is_log = is_hiding and is_positive and not has_own_scales
    has_own_scales = has_own_scales or (is_hiding and not is_log and is_labelled)

    ax = axes_or_new(ax, rows=len(rows) if is_labelled else 0)
    drawn = _on_own_scales(rows) if has_own_scales else rows
    window = _log_window(drawn) if is_log else _window(drawn)
    _draw_rows(ax, drawn, window, level, is_labelled, dot, colour)
    if (marks_zero or has_own_scales) and window[0] < 0 < window[1]:
        ax.axvline(0, color=NEUTRAL, linewidth=0.8, zorder=0)

    if is_log:
        ax.set_xscale("log")
    elif has_own_scales:
        ax.set_xticks([0], ["0"])
        xlabel = f"{xlabel}, each row on its own scale"
    else:
        ax.locator_params("x", nbins=X_TICK_BINS)
    if is_labelled:
        labels = shortened_apart(rows.index, SHORT_LENGTH if has_own_scales else MAX_LENGTH)
        ax.set_yticks(range(len(rows)), labels, **PLAIN_TEXT)
    else:
        ylabel = "rank"
    if is_labelled and has_own_scales:
        window = _write_figures(ax, rows, window)
    if len(rows) < len(table):
        ylabel = f"{shortened(ylabel, SHORT_LENGTH)} ({len(rows):,} of {len(table):,})"
    ax.set(xlim=window, ylim=(len(rows) - 0.4, -0.6))
    return finish(ax, xlabel, ylabel)


def _on_own_scales(rows: pd.DataFrame) -> pd.DataFrame:
    """Each row divided by its reach, which takes in its MLE if that is near."""
    reaches = _reaches(rows)
    mle = abs(rows["mle"].to_numpy())
    reaches = np.where(mle <= MLE_REACH * reaches, np.maximum(reaches, mle), reaches)
    return rows.div(np.where(reaches > 0, reaches, 1), axis=0)


def _write_figures(ax: "Axes", rows: pd.DataFrame, window: FloatArray) -> FloatArray:
    """Each row's estimate and interval, on its right. Gives the window that has room for them."""
    texts = [_in_figures(*row) for row in rows[DRAWN].to_numpy()]
    for y, text in enumerate(texts):
        place = ax.get_yaxis_transform()
        ax.text(0.99, y, text, transform=place, ha="right", va="center", fontsize="small")
    letters = max(map(len, texts)) + GAP_LETTERS
    share = letters / max(width_in_letters(ax), letters / MAX_TEXT_SHARE)
    return window + np.array([0, np.ptp(window) * share / (1 - share)])


def _in_figures(estimate: float, lower: float, upper: float) -> str:
    """With as many digits as tell the interval's ends apart."""
    interval = np.array([lower, upper])
    if not np.isfinite(interval).all() or not np.isfinite(estimate) or lower == upper:
        return f"{estimate:.3g}"
    middle, low, high = (in_digits(value, interval) for value in (estimate, lower, upper))
    return f"{middle}  [{low}, {high}]"


def _draw_rows(
    ax: "Axes",
    rows: pd.DataFrame,
    window: FloatArray,
    level: float,
    is_labelled: bool,
    dot: str,
    colour: str,
) -> None:
    """Each row's interval, MAP and MLE. An estimate outside the window is drawn at its edge."""
    mle, map_estimate, mean, lower, upper = rows.to_numpy().T
    y = np.arange(len(rows))
    if np.isfinite(lower).any():
        label = f"{percent(level)} interval"
        style: dict[str, Any] = {"color": colour, "alpha": 0.4, "label": label}
        if is_labelled:
            ax.hlines(y, lower, upper, **style)
        else:
            ax.fill_betweenx(y, lower, upper, linewidth=0, **style)
    size = 5 if is_labelled else float(np.clip(BAND_POINTS / len(rows), 1.5, 3))
    x = np.clip(finite_or_nan(map_estimate), *window)
    ax.plot(x, y, "o", color=colour, markersize=size, label=dot, clip_on=False, zorder=3)
    if is_labelled and np.any(abs(mean - map_estimate) > SKEWED * (upper - lower)):
        x = np.where(np.clip(mean, *window) == mean, mean, np.nan)
        ax.plot(x, y, "|", color=colour, markersize=2 * size, label="mean")

    x = np.clip(mle, *window)
    for chosen, marker, label in (
        (mle == x, "x", "MLE"),
        (mle > x, ">", "MLE above"),
        (mle < x, "<", "MLE below"),
    ):
        if chosen.any():
            # A cross is a little larger than a dot, so that it shows where the two agree.
            style = {"color": LIKELIHOOD, "markersize": 1.4 * size, "label": label}
            ax.plot(x[chosen], y[chosen], marker, clip_on=False, **style)


def _log_window(rows: pd.DataFrame) -> FloatArray:
    return np.exp(_window(np.log(rows)))


def _window(rows: pd.DataFrame) -> FloatArray:
    """Limits that hold the intervals and the MAPs, and those MLEs that would not squash them."""
    essential = rows[DRAWN].to_numpy().ravel()
    essential = essential[np.isfinite(essential)]
    if not len(essential):
        essential = np.zeros(1)
    width = np.ptp(essential)
    reach = MLE_REACH * width if width > 0 else np.inf
    mle = rows["mle"].to_numpy()
    is_near = np.isfinite(mle) & (abs(mle - np.median(essential)) <= reach)
    shown = np.append(essential, mle[is_near])
    return padded(np.array([shown.min(), shown.max()]))
