"""The parts of a picture of one parameter: its likelihood, its posterior and its estimates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import interval_of
from bayesfit._drawing.canvas import LIKELIHOOD, POSTERIOR, finite_or_nan
from bayesfit._drawing.labels import percent
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PRIOR_HEIGHT = 3
"""A prior may make the picture this many times the posterior's height, and no taller."""
IMPROPER_PRIOR_HEIGHT = 1 / 12
"""An improper prior has no scale of its own. It is drawn low, at this share of the height."""
ARROW: dict[str, Any] = {
    "marker": [(-1, -1.6), (0, 0), (1, -1.6)],
    "markersize": 11,
    "markerfacecolor": "none",
    "linestyle": "none",
}
"""An open arrowhead, for a curve that is cut off. A filled one would be taken for a MAP."""
MIN_DIGITS = 3
"""The significant digits of an estimate in the legend, in a window that lies near zero."""
MAX_DIGITS = 15
"""The significant digits that a float holds."""


def draw_below(
    ax: "Axes", x: FloatArray, y: FloatArray, top: float, has_arrows: bool = True, **style: Any
) -> None:
    """A curve that stops at the `top`, with an arrow where it goes higher."""
    is_over = y > top
    is_beside_lower = ~np.append(is_over[1:], True) | ~np.append(True, is_over[:-1])
    is_cut = is_over & is_beside_lower
    ax.plot(x, np.where(is_over & ~is_cut, np.nan, np.minimum(y, top)), **style)
    if has_arrows and is_cut.any():
        ax.plot(x[is_cut], np.full(is_cut.sum(), top), color=style["color"], **ARROW)


def draw_likelihood(
    ax: "Axes", x: FloatArray, log_likelihood: FloatArray, top: float, label: str
) -> None:
    """Scaled to an area of 1 within the window, or lower if its peak would pass the `top`.

    Where it is NaN, since a search failed, the line has a gap.
    """
    is_finite = np.isfinite(log_likelihood)
    if not is_finite.any():
        return
    relative = np.exp(log_likelihood - log_likelihood[is_finite].max())
    relative = finite_or_nan(relative)
    peak = min(1 / np.trapezoid(np.nan_to_num(relative), x), top)
    ax.plot(x, peak * relative, "--", color=LIKELIHOOD, label=label, zorder=3)


def draw_posterior(
    ax: "Axes", x: FloatArray, y: FloatArray, posterior: ArrayDistribution, level: float, top: float
) -> None:
    """Its density y, shaded over the equal-tailed interval."""
    ax.plot(x, y, color=POSTERIOR, label="posterior")

    lower, upper = (end.item() for end in interval_of(posterior, level, "equal-tailed"))
    inside = np.unique(np.clip([lower, *x, upper], max(lower, x[0]), min(upper, x[-1])))
    finite_y = np.minimum(y, 2 * top)  # an infinite density is shaded to beyond the frame
    ax.fill_between(
        inside,
        np.interp(inside, x, finite_y),
        color=POSTERIOR,
        alpha=0.18,
        linewidth=0,
        label=f"{percent(level)} interval",
    )


def mark_estimate(
    ax: "Axes",
    window: FloatArray,
    name: str | None,
    value: float,
    *,
    colour: str,
    marker: str,
    y: float,
) -> None:
    """A line and a marker at an estimate. Without a `name` it stays out of the legend."""
    if window[0] <= value <= window[1]:
        ax.axvline(value, color=colour, linewidth=0.8, alpha=0.7)
    if not np.isnan(value):
        label = None if name is None else f"{name} = {in_digits(value, window)}"
        mark_at_foot(ax, window, value, marker, y, color=colour, label=label)


def mark_at_foot(
    ax: "Axes", window: FloatArray, value: float, marker: str, y: float, **style: Any
) -> None:
    """A marker at a value, or an arrow at the edge if that lies beyond the window.

    `y` is the marker's height as a share of the axes'.
    """
    low, high = window
    if value < low:
        marker = "<"
    elif value > high:
        marker = ">"
    x = np.clip(value, low, high)
    ax.plot(x, y, marker, clip_on=False, zorder=4, transform=ax.get_xaxis_transform(), **style)


def mark_points(ax: "Axes", mle: FloatArray, map_estimate: FloatArray) -> None:
    """The two estimates in a plane, with a white rim that lifts them off the contours."""
    style: dict[str, Any] = {"markersize": 9, "markeredgecolor": "white", "zorder": 4}
    if np.isfinite(mle).all():
        ax.plot(*mle, "v", color=LIKELIHOOD, label="MLE", **style)
    ax.plot(*map_estimate, "^", color=POSTERIOR, label="MAP", **style)


def in_digits(value: float, window: FloatArray) -> str:
    """A narrow window far from zero needs more digits, since its values share the first few."""
    shared_digits = np.log10(abs(np.clip(value, *window)) / np.ptp(window) + 1)
    digits = min(MIN_DIGITS + int(shared_digits + 0.5), MAX_DIGITS)
    return f"{value:.{digits}g}"
