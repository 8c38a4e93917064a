"""Three shares as a point in a triangle, in which each share is 1 at its own corner."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    PLAIN_TEXT,
    POSTERIOR,
    PRIOR,
    axes_or_new,
    finish,
    legend_entry,
    shortened,
)
from bayesfit._drawing.subject import is_of_shares
from bayesfit._errors import ModelError
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

TRIANGLE_HEIGHT = float(np.sqrt(0.75))
CORNERS = np.array([[0, 0], [1, 0], [0.5, TRIANGLE_HEIGHT]])
"""Of an equilateral triangle with sides of 1. Shares p lie at the point `p @ CORNERS`."""
N_DRAWS = 4000
"""The draws that set a region's contour. Its mass is then right to about one percentage point."""
MIN_SHARE = 1e-300
"""Stands in for a draw that underflowed to 0, where the log density is infinite."""
LEVEL_TOLERANCE = 1e-6
"""A log density that varies by less than this is level but for round-off, as Dirichlet(1) is."""
GRID_POINTS = 300
"""Along each axis: enough for a contour to follow the triangle's slanting sides closely."""


@quietly
def draw_simplex(estimation: Estimation, *, ax: "Axes | None") -> "Axes":
    """One group's prior and posterior regions, with the MLE and the MAP."""
    model = estimation.model
    posterior = estimation.posterior.distribution
    if not is_of_shares(estimation) or model.parameters.size != 3:
        raise ModelError("The triangle is for three categories. Use plots.overlay or plots.forest.")
    if estimation.inference.closed_form is None:
        raise ModelError(
            "The triangle needs a posterior in closed form. Use plots.overlay or plots.forest."
        )

    ax = axes_or_new(ax)
    entries = []
    if model.joint.terms:
        entries.append(_draw_regions(ax, model.joint.distributions[0], PRIOR, "prior"))
    entries.append(_draw_regions(ax, posterior, POSTERIOR, "posterior"))
    _draw_triangle(ax, model.function.names)
    ax.plot(*estimation.mle.value[0] @ CORNERS, "v", color=LIKELIHOOD, label="MLE")
    ax.plot(*estimation.map.value[0] @ CORNERS, "^", color=POSTERIOR, label="MAP")
    return finish(ax, "a share is 1 at its own corner", "", entries)


def _draw_regions(ax: "Axes", distribution: ArrayDistribution, colour: str, name: str) -> "Line2D":
    """Outline the highest density regions of mass 95% and 50%. Gives the legend's entry.

    The region of mass 95% is where the density exceeds its own 5% quantile over random draws
    (Hyndman, 1996).
    """
    draws = np.maximum(distribution.sample(np.random.default_rng(0), N_DRAWS), MIN_SHARE)
    outer, inner = np.quantile(distribution.joint_logpdf(draws), [0.05, 0.5])
    has_contours = inner - outer > LEVEL_TOLERANCE
    if not has_contours:
        return legend_entry(f"{name} (level)", color=colour, linestyle=":")

    points = draws[:, 0] @ CORNERS
    x, y = np.meshgrid(*np.linspace(points.min(0), points.max(0), GRID_POINTS).T)
    log_density = distribution.joint_logpdf(_shares_at(x, y)[..., None, :])[..., 0]
    ax.contour(
        x,
        y,
        np.ma.masked_invalid(log_density),
        [outer, inner],
        colors=colour,
        linestyles="solid",
        linewidths=[0.8, 1.8],
    )
    return legend_entry(f"{name}: 50% and 95%", color=colour)


def _shares_at(x: FloatArray, y: FloatArray) -> FloatArray:
    """The barycentric coordinates of points, along a new last axis."""
    third = y / TRIANGLE_HEIGHT
    second = x - third / 2
    first = 1 - x - third / 2
    return np.stack([first, second, third], axis=-1)


def _draw_triangle(ax: "Axes", names: Sequence[Hashable]) -> None:
    """The outline with a name at each corner, in place of the usual frame and ticks."""
    ax.plot(*CORNERS[[0, 1, 2, 0]].T, color=NEUTRAL, linewidth=1)
    for name, (x, y) in zip(names, CORNERS):
        offset = 0.04 if y > 0 else -0.05
        label = shortened(name, max_length=18)
        ax.text(x, y + offset, label, ha="center", va="center", **PLAIN_TEXT)
    ax.set(xlim=(-0.18, 1.18), ylim=(-0.1, 0.96), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
