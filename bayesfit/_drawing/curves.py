"""The parts of a picture of one parameter: its likelihood, its posterior and its estimates."""

from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import interval_of
from bayesfit._drawing.canvas import LIKELIHOOD, POSTERIOR, percent
from bayesfit._numeric import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PRIOR_HEIGHT = 3
"""A prior may make the picture this many times the posterior's height, and no taller."""
IMPROPER_PRIOR_HEIGHT = 1 / 12
"""An improper prior has no scale of its own. It is drawn low, at this share of the height."""
MIN_DIGITS = 3
"""The significant digits of an estimate in the legend, in a window that lies near zero."""
MAX_DIGITS = 15
"""The significant digits that a float holds."""


def draw_likelihood(
    ax: "Axes", x: FloatArray, log_likelihood: FloatArray, top: float, label: str
) -> None:
    """Scaled to an area of 1 within the window, or lower if its peak would pass the `top`."""
    is_finite = np.isfinite(log_likelihood)
    if not is_finite.any():
        return
    relative = np.exp(log_likelihood - log_likelihood[is_finite].max())
    relative = np.nan_to_num(relative, posinf=0)
    peak = min(1 / np.trapezoid(relative, x), top)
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
    ax: "Axes", window: FloatArray, name: str, value: float, *, colour: str, marker: str, y: float
) -> None:
    """A line and a marker at an estimate, or an arrow at the edge if it lies beyond the window.

    `y` is the marker's height as a share of the axes'.
    """
    if np.isnan(value):
        return
    low, high = window
    if value < low:
        marker = "<"
    elif value > high:
        marker = ">"
    else:
        ax.axvline(value, color=colour, linewidth=0.8, alpha=0.7)
    x = float(np.clip(value, low, high))

    # A narrow window far from zero needs more digits, since its values share the first few.
    shared_digits = np.log10(abs(x) / (high - low) + 1)
    digits = min(MIN_DIGITS + int(shared_digits + 0.5), MAX_DIGITS)
    ax.plot(
        x,
        y,
        marker,
        color=colour,
        clip_on=False,
        zorder=4,
        transform=ax.get_xaxis_transform(),
        label=f"{name} = {value:.{digits}g}",
    )
